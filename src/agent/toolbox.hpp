#pragma once

#include <memory>

#include "agent/tools.hpp"

namespace winnow::agent {

struct ToolMemory;

// The tools, in this process. One toolbox can serve any number of runs and problems.
class Toolbox : public Tools {
 public:
  explicit Toolbox(judge::Judge& judge);
  ~Toolbox() override;

  ToolResult call(const ToolRequest& request, const judge::Progress& progress) override;

 private:
  judge::Judge& judge_;
  std::unique_ptr<ToolMemory> memory_;
};

}  // namespace winnow::agent
