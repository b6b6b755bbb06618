"""The engine behind every autoregressive talker.

A model supplies a `Head`, an `EmbeddedPrompt` for each request, and a backbone. The engine batches, keeps the
KV cache and resumes, and runs the backbone natively or on vLLM. Importing this package loads no torch.
"""
