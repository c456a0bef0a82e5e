#pragma once

#include "mcp/channel.hpp"
#include "mcp/tool_service.hpp"

namespace winnow::mcp {

// Speaks the Model Context Protocol, both with `initialize` and in the stateless form of 2026-07-28. Tool
// calls run side by side. Returns when the input has ended and every call is answered, or nobody listens any
// more. `agreed_version` is that of a handshake on another channel, as over HTTP, where each message has its
// own. Throws Cancelled.
void serve(Channel& channel, ToolService& tools, const std::string& agreed_version = "");

}  // namespace winnow::mcp
