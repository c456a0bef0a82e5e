#include "llm/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <memory>

#include "base/cancel.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/installation.hpp"
#include "base/text.hpp"
#include "base/words.hpp"

namespace winnow::llm {
namespace {

constexpr long kConnectSeconds = 20;
constexpr int kPollMilliseconds = 50;
// Keep-alive bytes end a silence, so a request as a whole needs a limit too.
constexpr double kSilencesPerRequest = 12;

// The libcurl in a wheel knows only where the distribution that built it keeps the certificate authorities.
const char* authorities_of_this_machine() {
#if LIBCURL_VERSION_NUM >= 0x074600
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (built_in == nullptr || access(built_in, R_OK) == 0) return nullptr;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
#endif
  return nullptr;
}

// One request. The multi interface lets the wait be cancelled.
class Transfer {
 public:
  explicit Transfer(const HttpRequest& request) : request_(request) {
    if (!easy_ || !multi_) throw base::MachineError("cannot start libcurl");
    for (const std::string& header : request.headers) add_header(header.c_str());
    add_header("Expect:");  // Few model servers answer "100 Continue", and libcurl would wait for it.
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_USERAGENT, fmt::format("winnow/{}", base::version()).c_str());
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_HEADERFUNCTION, &Transfer::on_header);
    set(CURLOPT_HEADERDATA, this);
    if (const char* file = authorities_of_this_machine()) set(CURLOPT_CAINFO, file);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      if (const auto file = base::environment_variable(variable)) set(CURLOPT_CAINFO, file->c_str());
    }
    if (const auto folder = base::environment_variable("SSL_CERT_DIR")) set(CURLOPT_CAPATH, folder->c_str());
    curl_multi_add_handle(multi_.get(), easy_.get());
  }
  Transfer(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_.get(), easy_.get()); }

  HttpResponse run() {
    const base::Stopwatch whole;
    int running = 1;
    while (running > 0 && response_.fault == Fault::None) {
      base::throw_if_cancelled();
      if (const CURLMcode code = curl_multi_perform(multi_.get(), &running); code != CURLM_OK) {
        fail(Fault::Transient, curl_multi_strerror(code));
      } else if (running == 0) {
        note_outcome();
      } else if (silence_.seconds() > request_.silence_seconds) {
        fail(Fault::Transient, fmt::format("the server was silent for {:g} s", request_.silence_seconds));
      } else if (whole.seconds() > kSilencesPerRequest * request_.silence_seconds) {
        fail(Fault::Transient, fmt::format("the reply was not complete after {:.0f} s", whole.seconds()));
      } else {
        curl_multi_poll(multi_.get(), nullptr, 0, kPollMilliseconds, nullptr);
      }
    }
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &response_.status);
    long sent = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_REQUEST_SIZE, &sent);
    response_.connected = sent > 0;
    return std::move(response_);
  }

 private:
  using Fault = HttpResponse::Fault;

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void add_header(const char* header) { headers_.reset(curl_slist_append(headers_.release(), header)); }

  void fail(Fault fault, std::string message) {
    if (response_.fault != Fault::None) return;
    response_.fault = fault;
    response_.fault_message = std::move(message);
  }

  void note_outcome() {
    int queued = 0;
    const CURLMsg* message = curl_multi_info_read(multi_.get(), &queued);
    const CURLcode code = message != nullptr ? message->data.result : CURLE_RECV_ERROR;
    const std::string cause = error_[0] != '\0' ? error_.data() : curl_easy_strerror(code);
    switch (code) {
      case CURLE_OK:
        return;
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        return fail(Fault::Permanent, cause + "; CURL_CA_BUNDLE names the certificate authorities to trust");
      case CURLE_URL_MALFORMAT:
      case CURLE_UNSUPPORTED_PROTOCOL:
        return fail(Fault::Permanent, cause);
      default:
        return fail(Fault::Transient, cause);
    }
  }

  static std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    Transfer& transfer = *static_cast<Transfer*>(self);
    transfer.silence_ = {};
    const std::size_t limit = transfer.request_.max_response_bytes;
    if (transfer.response_.body.size() + count > limit) {
      transfer.fail(Fault::Permanent,
                    fmt::format("the reply is larger than the limit of {} MiB", limit >> 20));
      transfer.response_.body.clear();
      return 0;
    }
    transfer.response_.body.append(bytes, count);
    return count;
  }

  static std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    constexpr std::size_t kMostHeaders = 256;
    auto& headers = static_cast<Transfer*>(self)->response_.headers;
    const std::string_view line(bytes, count);
    if (const std::size_t colon = line.find(':');
        colon != std::string::npos && headers.size() < kMostHeaders) {
      headers[base::lower_case(line.substr(0, colon))] = base::trim(line.substr(colon + 1));
    }
    return count;
  }

  const HttpRequest& request_;
  HttpResponse response_;
  base::Stopwatch silence_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

std::optional<double> number_in_header(const HttpResponse& response, const char* name) {
  const auto found = response.headers.find(name);
  if (found == response.headers.end()) return std::nullopt;
  const auto value = base::parse_number<double>(found->second);
  return value && *value >= 0 && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace

HttpResponse post(const HttpRequest& request) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kStarted != CURLE_OK) throw base::MachineError("cannot start libcurl");
  return Transfer(request).run();
}

std::optional<double> retry_after(const HttpResponse& response) {
  if (const auto milliseconds = number_in_header(response, "retry-after-ms")) return *milliseconds / 1000;
  if (const auto seconds = number_in_header(response, "retry-after")) return seconds;
  const auto found = response.headers.find("retry-after");
  const std::time_t date =
      found == response.headers.end() ? -1 : curl_getdate(found->second.c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return std::max(0.0, std::difftime(date, std::time(nullptr)));
}

std::optional<std::vector<std::string>> split_events(std::string_view body) {
  if (body.starts_with("\xEF\xBB\xBF")) body.remove_prefix(3);
  if (!base::starts_with_any(base::trim(body), {"data:", "event:", "id:", "retry:", ":"}))
    return std::nullopt;
  std::vector<std::string> events;
  std::string data;
  const auto dispatch = [&] {
    if (!base::trim(data).empty()) events.emplace_back(base::trim(data));
    data.clear();
  };
  while (!body.empty()) {
    const std::size_t end = std::min(body.find_first_of("\r\n"), body.size());
    const std::string_view line = body.substr(0, end);
    body.remove_prefix(std::min(body.size(), end + (body.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (line.empty()) dispatch();
    if (line.starts_with("data:"))
      data.append(line.substr(line.starts_with("data: ") ? 6 : 5)).push_back('\n');
  }
  dispatch();
  return events;
}

}  // namespace winnow::llm
