winnow_part(mcp PUBLIC winnow_service PRIVATE winnow_llm)
