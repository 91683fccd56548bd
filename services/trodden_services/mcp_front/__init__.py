"""An MCP server that stands in front of others, and adds procedures to their tools."""
