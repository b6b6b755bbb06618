"""What a model is, to the services. Nothing here imports torch, nor `pipeline` and `settings` numpy."""
