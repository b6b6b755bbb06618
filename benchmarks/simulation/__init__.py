"""The three services on a simulated GPU, in virtual time. No model runs.

The gateway and both stages are the real ones, set up from a bundled deploy file. The clock, the network and
the models are stand-ins, and the models' costs are invented.
"""
