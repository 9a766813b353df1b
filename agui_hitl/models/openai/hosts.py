"""Names a provider from its URL, as OpenTelemetry's conventions name it."""

from urllib.parse import urlsplit

_NAMES = {
    "openai.azure.com": "azure.ai.openai",
    "cognitiveservices.azure.com": "azure.ai.openai",
    "services.ai.azure.com": "azure.ai.inference",
    "anthropic.com": "anthropic",
    "cohere.ai": "cohere",
    "deepseek.com": "deepseek",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "groq.com": "groq",
    "mistral.ai": "mistral_ai",
    "openrouter.ai": "openrouter",
    "perplexity.ai": "perplexity",
    "x.ai": "x_ai",
}


def provider_at(url: str) -> str:
    """Name the provider at a base URL. An unknown one is named after the API that it copies."""
    try:
        host = f".{urlsplit(url).hostname}"
    except ValueError:
        host = ""
    # Vertex AI puts its region before a hyphen.
    host = host.replace("-aiplatform.", ".aiplatform.")
    return next((name for end, name in _NAMES.items() if host.endswith(f".{end}")), "openai")
