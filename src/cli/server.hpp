// `winnow serve`: one warm toolbox behind a Unix socket in a folder that only this user can enter.
//
// The socket's name is a hash of the installation and of the environment that workers inherit. So a command
// only ever meets a server that would judge as it does, and any other runs on its own.
#pragma once

#include <functional>
#include <optional>

#include "service/request.hpp"

namespace winnow::cli {

// Nothing if no server is listening. Throws UsageError, MachineError and Cancelled.
std::optional<service::ToolResult> ask_server(const base::Installation& installation,
                                              const service::ToolRequest& request,
                                              const judge::Progress& progress);
// Waits until it has gone. False if there was none.
bool stop_server(const base::Installation& installation);

// Returns when told to stop, or after `idle_seconds` without a job. Throws UsageError if a server is running.
void serve(const base::Installation& installation, double idle_seconds,
           const std::function<void(const base::Path&)>& on_listening);

}  // namespace winnow::cli
