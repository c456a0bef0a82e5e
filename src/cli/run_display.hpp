#pragma once

#include <string>

#include "agent/loop.hpp"

namespace winnow::cli {

// A run's progress on standard error: a line for each call, and on a terminal a status line below them.
class RunDisplay : public agent::Observer {
 public:
  RunDisplay();
  ~RunDisplay() override;

  void asking(const store::Run& run) override;
  void answered(const store::Run& run, const store::ToolCall& call) override;
  void stage(std::string_view text) override;
  void notice(std::string_view text) override;
  void clear_status() const;

 private:
  bool terminal_;
  std::string turn_;
};

// What `winnow run` prints at the end.
std::string render_result(const store::Run& run);

}  // namespace winnow::cli
