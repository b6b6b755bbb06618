"""The interfaces between the services and a model. Start with `model.py`. Nothing here imports torch, and
`pipeline` and `settings` do not import numpy either."""
