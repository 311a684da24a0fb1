"""Where pages come from: the Notion API, export archives and Markdown."""
