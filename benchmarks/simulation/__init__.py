"""The three services on a simulated H100, in virtual time. No model runs.

The gateway and both stages are the real ones, set up from a bundled deploy file. The clock, the network, the
card and the models are stand-ins, whose costs come from measurements on that card.
"""
