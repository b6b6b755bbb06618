"""The description of the HTTP routes that GET /openapi.json gives."""
