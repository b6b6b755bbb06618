"""vLLM as a talker's backbone: embeddings go in and hidden states come out.

Prompts, heads and sampling stay in `legato.engine`. `arguments` imports neither torch nor vLLM.
"""
