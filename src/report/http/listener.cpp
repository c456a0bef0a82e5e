#include "report/http/listener.hpp"

#include <httplib.h>

#include <future>

namespace winnow::report {
namespace {

class HttplibListener final : public Listener {
 public:
  HttplibListener(const std::string& host, int port, const HttpHandler& handler) {
    // The default, SO_REUSEPORT, would share a port that is in use and not say so.
    server_.set_socket_options([](int socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    server_.set_keep_alive_timeout(1);  // Stopping waits for idle connections.
    // Before routing, which would read a request's body and run regular expressions on its path.
    server_.set_pre_routing_handler([handler](const httplib::Request& request, httplib::Response& response) {
      const HttpReply reply = request.method == "GET" || request.method == "HEAD"
                                  ? handler(request.get_header_value("Host"), request.path)
                                  : HttpReply{405, "text/plain", "The report is read-only.\n"};
      response.status = reply.status;
      response.set_header("Cache-Control", "no-cache");
      response.set_header("X-Content-Type-Options", "nosniff");
      response.set_content(reply.body, reply.type.c_str());
      return httplib::Server::HandlerResponse::Handled;
    });
    port_ = port == 0                                  ? server_.bind_to_any_port(host.c_str())
            : server_.bind_to_port(host.c_str(), port) ? port
                                                       : -1;
    if (port_ > 0) serving_ = std::async(std::launch::async, [this] { server_.listen_after_bind(); });
  }

  ~HttplibListener() override {
    // stop() does nothing until the thread has begun to listen.
    while (serving_.valid() && !server_.is_running() &&
           serving_.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    }
    server_.stop();
  }

  int port() const override { return port_; }

 private:
  httplib::Server server_;
  int port_ = -1;
  std::future<void> serving_;
};

}  // namespace
}  // namespace winnow::report

winnow::report::Listener* winnow_listen(const std::string& host, int port,
                                        const winnow::report::HttpHandler& handler) {
  auto listener = std::make_unique<winnow::report::HttplibListener>(host, port, handler);
  return listener->port() > 0 ? listener.release() : nullptr;
}
