"""What an export asks: `reference` of a trusted worker, and `candidate` of a sandboxed one."""
