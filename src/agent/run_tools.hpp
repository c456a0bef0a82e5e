#pragma once

#include "agent/loop.hpp"
#include "agent/session.hpp"
#include "agent/settings.hpp"

namespace winnow::agent {

// The tools as one run uses them: on its problem, with its settings, and heard by its observer.
class RunTools {
 public:
  RunTools(store::Run& run, Tools& tools, Observer& observer);

  // A new request for each call, with the run's present settings.
  ToolRequest request(const std::string& tool, Json arguments) const;
  // Records kernels and verdicts in the run.
  Answer call(const std::string& tool, Json arguments);
  // Records nothing.
  ToolResult ask(const ToolRequest& request) const;

 private:
  judge::Progress progress_of(const std::string& tool) const;

  store::Run& run_;
  Tools& tools_;
  Observer& observer_;
  Session session_;
};

}  // namespace winnow::agent
