#pragma once

#include "profile/profile.hpp"
#include "service/recent.hpp"
#include "service/request.hpp"

namespace winnow::service {

// What the tools work with, and what one call leaves for later ones.
struct ToolState {
  judge::Judge judge;
  Recent<judge::Evaluation> evaluations;  // So that a profile need not judge the kernel again.
  Recent<profile::Profile> profiles;      // The latest of each series.
};

// The tools, with a judge in this process. One toolbox can serve any number of runs and problems.
class Toolbox final : public Tools {
 public:
  explicit Toolbox(const base::Installation& installation, const judge::JudgeSettings& settings = {})
      : state_{judge::Judge(installation, settings)} {}

  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override;

 private:
  ToolState state_;
};

}  // namespace winnow::service
