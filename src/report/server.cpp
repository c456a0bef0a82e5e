#include "report/server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/shared_library.hpp"
#include "report/http/listener.hpp"
#include "report/site_folder.hpp"

namespace winnow::report {
namespace {

bool is_loopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "localhost" || host == "::1" || host == "[::1]";
}

std::string without_port(const std::string& authority) {
  return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
}

HttpReply site_file(const base::Path& site, const std::string& target) {
  constexpr std::string_view kPathBytes = "abcdefghijklmnopqrstuvwxyz0123456789-./";
  const bool plain = target.starts_with('/') && target.find_first_not_of(kPathBytes) == std::string::npos &&
                     target.find("..") == std::string::npos && target.find("//") == std::string::npos;
  const std::string path = plain ? target.substr(1) + (target.ends_with('/') ? "index.html" : "") : "";
  auto content = plain && SiteFolder(site).stamp_of(path) ? base::try_read_file(site / path) : std::nullopt;
  if (!content) return {404, "text/plain", "There is no such page.\n"};
  const char* type = path.ends_with(".css") ? "css" : path.ends_with(".js") ? "javascript" : "html";
  return {200, fmt::format("text/{}; charset=utf-8", type), std::move(*content)};
}

}  // namespace

Server::Server(const base::Installation& installation, const base::Path& site, const std::string& host,
               int port) {
  if (port < 0 || port > 65535) throw base::UsageError("--port must be from 0 to 65535");
  if (host.empty()) throw base::UsageError("--host is empty");
  const base::Path module = installation.package / "bin" / "winnow-http.so";
  const auto listen = base::SharedLibrary({module.c_str()}).find<decltype(winnow_listen)>("winnow_listen");
  if (listen == nullptr) {
    throw base::MachineError(
        "--serve needs cpp-httplib (libcpp-httplib-dev), where winnow is built and where it runs; "
        "use --watch and open the site as files instead");
  }
  listener_.reset(listen(
      host, port, [site, local = is_loopback(host)](const std::string& authority, const std::string& path) {
        // Else any web page could read the report, by pointing a name of its own at loopback.
        if (local && !is_loopback(without_port(authority))) {
          return HttpReply{403, "text/plain", "Open the report as localhost or 127.0.0.1.\n"};
        }
        return site_file(site, path);
      }));
  if (!listener_) {
    throw base::UsageError(
        "cannot listen on {} port {}: the port is in use, or the address is not this machine's; "
        "port 0 takes a free one",
        host, port);
  }
  const bool ipv6 = host.find(':') != std::string::npos;
  url_ = fmt::format("http://{}:{}/", ipv6 ? "[" + host + "]" : host, listener_->port());
}

Server::~Server() = default;

}  // namespace winnow::report
