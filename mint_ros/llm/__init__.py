"""The one client for OpenAI-compatible servers, and the prompts."""
