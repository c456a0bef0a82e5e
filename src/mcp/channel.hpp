#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/json_fwd.hpp"

namespace winnow::mcp {

// One message a line, each way. It does not own its descriptors.
class Channel {
 public:
  Channel(int input, int output) : input_(input), output_(output) {}

  struct Line {
    std::string text;
    bool too_long = false;  // Comes as soon as the limit is passed. The rest of that line is skipped.
  };
  // Nothing at the end of the input. For one thread. Throws Cancelled.
  std::optional<Line> receive();

  // Safe from many threads. A client that has gone is no error.
  void send(const Json& message);
  // Waits that long for the client to stop listening. Throws Cancelled.
  bool client_left(double seconds) const;

 private:
  bool read_more();

  int input_;
  int output_;
  std::string buffer_;
  std::size_t start_ = 0;     // Of the next line in the buffer.
  std::size_t searched_ = 0;  // There is no line end from start_ to here.
  bool skipping_ = false;
  std::mutex sending_;
};

}  // namespace winnow::mcp
