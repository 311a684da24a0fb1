"""The Notion API: requests, listings, and the conversion of what they return."""
