#include "worker/frame.hpp"

#include <fmt/core.h>

namespace winnow::worker {
namespace {

constexpr std::string_view kMagic = "WNW1";
constexpr std::size_t kHeaderBytes = 8;

}  // namespace

std::string encode_frame(std::string_view payload) {
  std::string frame(kMagic);
  for (int shift = 0; shift < 32; shift += 8) frame += static_cast<char>(payload.size() >> shift);
  return frame.append(payload);
}

std::size_t FrameDecoder::declared_length() const {
  std::size_t length = 0;
  for (std::size_t i = kHeaderBytes; i-- > kMagic.size();) {
    length = length << 8 | static_cast<unsigned char>(pending_[i]);
  }
  return length;
}

std::size_t FrameDecoder::missing() const {
  return kHeaderBytes + (pending_.size() < kHeaderBytes ? 0 : declared_length()) - pending_.size();
}

base::Result<std::optional<std::string>, Garbled> FrameDecoder::next() {
  using Payload = std::optional<std::string>;
  if (!kMagic.starts_with(std::string_view(pending_).substr(0, kMagic.size()))) {
    return Garbled{"bytes that are not a message"};
  }
  if (pending_.size() < kHeaderBytes) return Payload();
  const std::size_t length = declared_length();
  if (length > kMaxMessageBytes) {
    return Garbled{fmt::format("a message larger than the limit of {} MiB", kMaxMessageBytes >> 20)};
  }
  if (pending_.size() < kHeaderBytes + length) return Payload();
  Payload payload = pending_.substr(kHeaderBytes, length);
  pending_.erase(0, kHeaderBytes + length);
  return payload;
}

}  // namespace winnow::worker
