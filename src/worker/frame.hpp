// The wire format between the judge and its workers: "WNW1", a 32-bit little-endian length, and that many
// bytes of one JSON object. Tensors never travel this way, and nothing in a message is ever executed or
// unpickled by the judge: a candidate can write whatever it likes to its socket.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace winnow::worker {

inline constexpr std::size_t kMaxMessageBytes = std::size_t{64} << 20;

struct Garbled {
  std::string reason;
};

std::string encode_frame(std::string_view payload);

class FrameDecoder {
 public:
  void feed(std::string_view bytes) { pending_ += bytes; }
  // The next payload, or nothing until more is fed. A bad header is refused as soon as it shows.
  base::Result<std::optional<std::string>, Garbled> next();

  // How many bytes the header, or else the frame, still lacks. Valid once next() has given nothing.
  std::size_t missing() const;

 private:
  std::size_t declared_length() const;
  std::string pending_;
};

}  // namespace winnow::worker
