"""The current model as a merged model or a GGUF file."""
