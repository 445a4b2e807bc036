"""The dialects as an ASGI application, and that behind uvicorn."""
