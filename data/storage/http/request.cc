#include "data/storage/http/request.h"

#include <curl/curl.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "common/base/host.h"
#include "data/storage/network.h"

namespace rankrun::storage::http {
namespace {

using Handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;
using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

// Idle handles, which keep their connections open for the next request.
class Pool {
 public:
  Handle take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(curl_easy_init(), curl_easy_cleanup);
    Handle handle = std::move(idle_.back());
    idle_.pop_back();
    if (!handle) throw Error(Reason::StorageError, "libcurl does not start");
    return handle;
  }

  void give_back(Handle handle) {
    curl_easy_reset(handle.get());
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(handle));
  }

 private:
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

// Never destroyed: OpenSSL may have shut down first.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

class Request {
 public:
  explicit Request(const std::string& url) {
    const CURLUcode parsed =
        curl_url_set(url_.get(), CURLUPART_URL, url.c_str(), CURLU_ALLOW_SPACE | CURLU_URLENCODE);
    if (parsed != CURLUE_OK) {
      throw Error(Reason::BadInput, "it is not a valid URL: {}", curl_url_strerror(parsed));
    }
    set(CURLOPT_CURLU, url_.get());
    set(CURLOPT_USERAGENT, fmt::format("rankrun/{}", version()).c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, long{256} << 10);
    set(CURLOPT_FOLLOWLOCATION, CURLFOLLOW_ALL);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_REDIR_PROTOCOLS_STR,
        curl_strnequal(url.c_str(), "https", 5) ? "https" : "http,https");
    set(CURLOPT_CONNECTTIMEOUT, long{kConnectTimeout.count()});
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, long{stall_timeout().count()});
    set_from_variable(CURLOPT_CAINFO, {"CURL_CA_BUNDLE", "SSL_CERT_FILE"});
    set_from_variable(CURLOPT_CAPATH, {"SSL_CERT_DIR"});
    set(CURLOPT_WRITEFUNCTION, &Request::on_body);
    set(CURLOPT_WRITEDATA, this);
  }

  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { pool().give_back(std::move(handle_)); }

  void set(CURLoption option, auto value) { curl_easy_setopt(handle_.get(), option, value); }

  template <typename Value>
  Value info(CURLINFO what) const {
    Value value{};
    curl_easy_getinfo(handle_.get(), what, &value);
    return value;
  }

  Answer perform(Sink sink = {}) {
    sink_ = std::move(sink);
    const CURLcode result = curl_easy_perform(handle_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    // A refusal stands even if its body was cut off, by either side.
    if (result != CURLE_OK && info<long>(CURLINFO_RESPONSE_CODE) < 400) fail(result);
    Answer answer = head();
    if (const size_t start = refusal_.find("<Code>"); start != std::string::npos) {
      answer.error_code = refusal_.substr(start + 6, refusal_.find('<', start + 6) - (start + 6));
    }
    return answer;
  }

 private:
  void set_from_variable(CURLoption option, std::initializer_list<const char*> names) {
    if (const std::string value = first_variable(names); !value.empty()) set(option, value.c_str());
  }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    const CURLHcode result = curl_easy_header(handle_.get(), name, 0, CURLH_HEADER, -1, &found);
    return result == CURLHE_OK ? found->value : "";
  }

  Answer head() const {
    Answer answer{.status = info<long>(CURLINFO_RESPONSE_CODE),
                  .content_range = header("Content-Range"),
                  .version = header("ETag"),
                  .retry_after = header("Retry-After")};
    if (answer.version.empty()) answer.version = header("Last-Modified");
    const auto length = info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
    if (length >= 0) answer.content_length = length;
    return answer;
  }

  static size_t on_body(char* data, size_t /*one*/, size_t count, void* request) {
    constexpr size_t kMaxRefusalBytes = 4096;
    auto& self = *static_cast<Request*>(request);
    try {
      if (!self.head_) self.head_ = self.head();
      if (!self.head_->ok()) {
        self.refusal_.append(data, count);
        if (self.refusal_.size() > kMaxRefusalBytes) return CURL_WRITEFUNC_ERROR;
      } else if (self.sink_) {
        self.sink_(*self.head_, std::as_bytes(std::span(data, count)));
      }
      return count;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  // The code's fixed text, since libcurl's detailed one may quote the URL of a server or proxy.
  [[noreturn]] void fail(CURLcode result) const {
    std::string cause = curl_easy_strerror(result);
    switch (result) {
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        throw Error(Reason::StorageError, "{}; set SSL_CERT_FILE to the server's CA", cause);
      case CURLE_UNSUPPORTED_PROTOCOL:
        throw Error(Reason::StorageError,
                    "the server answered or redirected to a protocol that is "
                    "not allowed, such as http after https");
      case CURLE_TOO_MANY_REDIRECTS:
      case CURLE_URL_MALFORMAT:
        throw Error(Reason::StorageError, "{}", cause);
      default:
        if (const long code = info<long>(CURLINFO_OS_ERRNO)) cause += ": " + errno_text(code);
        if (info<long>(CURLINFO_USED_PROXY) != 0) cause += ", through the proxy";
        throw PassingFault(cause);
    }
  }

  Url url_{curl_url(), curl_url_cleanup};
  Handle handle_ = pool().take();
  Sink sink_;
  std::optional<Answer> head_;
  std::string refusal_;
  std::exception_ptr thrown_;
};

}  // namespace

void Answer::require_ok() const {
  if (ok()) return;
  const std::string said = fmt::format("HTTP {}{}", status, code_suffix(error_code));
  if (status == 404 || status == 410) {
    throw Error(Reason::BadInput, "the server has nothing at this URL: {}", said);
  }
  if (status == 401 || status == 403 || status == 407) {
    throw Error(Reason::AccessDenied,
                "access is denied: {}; check the credentials, and that a presigned URL has not "
                "expired and is signed for this method",
                said);
  }
  const std::string cause = "the server answered " + said;
  if (is_passing(status)) throw PassingFault(cause, parse_retry_after(retry_after, now()));
  throw Error(Reason::StorageError, "{}", cause);
}

Answer get(const std::string& url, std::optional<Range> range, const Sink& sink) {
  Request request(url);
  if (range) {
    const uint64_t last = range->offset + range->size - 1;
    request.set(CURLOPT_RANGE, fmt::format("{}-{}", range->offset, last).c_str());
  }
  return request.perform(sink);
}

Answer put(const std::string& url, Pieces pieces) {
  const uint64_t size = total_size(pieces);
  PiecesBuffer body(pieces, {0, size});
  const curl_read_callback read = [](char* into, size_t /*one*/, size_t count, void* buffer) {
    return static_cast<size_t>(static_cast<PiecesBuffer*>(buffer)->sgetn(into, count));
  };
  const curl_seek_callback seek = [](void* buffer, curl_off_t offset, int /*from_start*/) {
    const bool moved = static_cast<PiecesBuffer*>(buffer)->pubseekpos(offset) == offset;
    return moved ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
  };
  Request request(url);
  request.set(CURLOPT_UPLOAD, 1L);
  request.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(size));
  request.set(CURLOPT_UPLOAD_BUFFERSIZE, long{1} << 20);
  request.set(CURLOPT_READFUNCTION, read);
  request.set(CURLOPT_READDATA, &body);
  request.set(CURLOPT_SEEKFUNCTION, seek);
  request.set(CURLOPT_SEEKDATA, &body);
  Answer answer = request.perform();
  // After a 303 libcurl fetches a page, perhaps a login, whose success is not the upload's.
  if (std::string_view(request.info<const char*>(CURLINFO_EFFECTIVE_METHOD)) != "PUT") {
    answer = {.status = 303};
  }
  return answer;
}

Answer erase(const std::string& url) {
  Request request(url);
  request.set(CURLOPT_CUSTOMREQUEST, "DELETE");
  request.set(CURLOPT_FOLLOWLOCATION, 0L);
  return request.perform();
}

}  // namespace rankrun::storage::http
