"""The models: one package each, behind the contract in `interface`, listed in `registry`."""
