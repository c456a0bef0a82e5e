winnow_part(mcp PUBLIC winnow_agent)
