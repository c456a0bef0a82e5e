#include "compile/request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compile/words.hpp"

namespace winnow::compile {
namespace {

constexpr std::size_t kMaxSources = 32;
constexpr std::size_t kMaxListItems = 256;
constexpr std::size_t kMaxTextBytes = std::size_t{8} << 20;
constexpr std::size_t kMaxNameBytes = 200;
constexpr std::size_t kMaxFlagBytes = 4096;

void require(bool condition, std::string message) {
  if (!condition) throw BadRequest{std::move(message)};
}

const Json& field(const Json& object, const char* key, Json::value_t type) {
  const auto found = object.find(key);
  require(found != object.end() && found->type() == type,
          fmt::format("the build request's '{}' is missing or has the wrong type", key));
  require(found->size() <= kMaxListItems, fmt::format("'{}' has more than {} items", key, kMaxListItems));
  return *found;
}

std::string in_quotes(std::string_view text) { return "'" + base::printable(base::shorten(text, 80)) + "'"; }

// No part may be "..", or be taken for an option or a response file.
bool is_plain_path(std::string_view path) {
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && part.front() != '-' && part != "." && part != ".." &&
           std::all_of(part.begin(), part.end(),
                       [](char c) { return is_word_character(c) || c == '.' || c == '-' || c == '+'; });
  };
  const auto parts = base::split(path, '/');
  return !path.empty() && path.size() <= kMaxNameBytes && std::all_of(parts.begin(), parts.end(), is_plain);
}

Strings read_flags(const Json& json, const char* key) {
  Strings flags;
  for (const Json& item : field(json, key, Json::value_t::array)) {
    require(item.is_string(), fmt::format("'{}' must hold strings", key));
    const auto& flag = item.get_ref<const std::string&>();
    require(flag.size() <= kMaxFlagBytes && flag.find('\0') == std::string::npos,
            fmt::format("{} in '{}' is too long or holds a NUL", in_quotes(flag), key));
    if (!flag.empty()) flags.push_back(flag);
  }
  return flags;
}

std::vector<File> read_files(const Json& json, const char* key, std::size_t& total_bytes) {
  std::vector<File> files;
  for (const Json& item : field(json, key, Json::value_t::array)) {
    const auto& name = field(item, "name", Json::value_t::string).get_ref<const std::string&>();
    const auto& text = field(item, "text", Json::value_t::string).get_ref<const std::string&>();
    require(is_plain_path(name), fmt::format("{} cannot be the name of a source file", in_quotes(name)));
    total_bytes += text.size();
    require(total_bytes <= kMaxTextBytes,
            fmt::format("the sources are larger than {}", base::format_bytes(kMaxTextBytes)));
    files.push_back({name, text});
  }
  return files;
}

void require_distinct_paths(const Request& request) {
  std::set<std::string> names;
  for (const auto* files : {&request.sources, &request.headers}) {
    for (const File& file : *files)
      require(names.insert(file.name).second, in_quotes(file.name) + " is given twice");
  }
  for (const std::string& name : names) {
    const auto next = names.lower_bound(name + "/");
    require(next == names.end() || !next->starts_with(name + "/"),
            in_quotes(name) + " is a file and a folder");
  }
}

}  // namespace

const File* Request::find(std::string_view file_name) const {
  if (file_name.starts_with("./")) file_name.remove_prefix(2);
  for (const auto* files : {&sources, &headers}) {
    for (const File& file : *files) {
      if (file.name == file_name) return &file;
    }
  }
  return nullptr;
}

base::Result<Request, BadRequest> read_request(const Json& json) {
  try {
    Request request;
    request.name = field(json, "name", Json::value_t::string).get<std::string>();
    require(request.name.size() <= kMaxNameBytes && is_identifier(request.name),
            fmt::format("the extension's name, {}, must be a C identifier", in_quotes(request.name)));
    std::size_t total_bytes = 0;
    request.sources = read_files(json, "sources", total_bytes);
    request.headers = read_files(json, "headers", total_bytes);
    require(!request.sources.empty() && request.sources.size() <= kMaxSources,
            fmt::format("an extension needs between 1 and {} source files", kMaxSources));
    require_distinct_paths(request);
    request.cflags = read_flags(json, "cflags");
    request.cuda_cflags = read_flags(json, "cuda_cflags");
    request.ldflags = read_flags(json, "ldflags");
    request.include_paths = read_flags(json, "include_paths");
    request.with_cuda = field(json, "with_cuda", Json::value_t::boolean).get<bool>() ||
                        std::any_of(request.sources.begin(), request.sources.end(),
                                    [](const File& file) { return file.is_cuda(); });
    return request;
  } catch (const BadRequest& bad) {
    return bad;
  }
}

}  // namespace winnow::compile
