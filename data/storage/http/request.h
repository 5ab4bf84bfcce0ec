#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "data/storage/ranges.h"

// Single HTTP requests, with redirects followed. One that gets no whole answer throws: a
// PassingFault if another try may get one. No message holds any part of the URL.
namespace rankrun::storage::http {

// The head of a server's answer.
struct Answer {
  long status = 0;
  std::optional<uint64_t> content_length;
  std::string content_range;
  std::string version;  // ETag, or else Last-Modified, or else empty.
  std::string retry_after;
  std::string error_code;  // From a refusal in S3's XML, as a presigned URL gets.

  bool ok() const { return status >= 200 && status < 300; }

  // Unless ok(), throws the Error or PassingFault that the status stands for.
  void require_ok() const;
};

// Takes the next bytes of an answer that is ok(). What it throws ends the request.
using Sink = std::function<void(const Answer& answer, std::span<const std::byte> bytes)>;

Answer get(const std::string& url, std::optional<Range> range, const Sink& sink);
Answer put(const std::string& url, Pieces pieces);
Answer erase(const std::string& url);

}  // namespace rankrun::storage::http
