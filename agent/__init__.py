"""hldp-agent: turn a Notion workspace into a private model that knows it."""
