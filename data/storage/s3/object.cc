#include "data/storage/s3/object.h"

#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListMultipartUploadsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <algorithm>
#include <atomic>
#include <sstream>

#include "common/base/meters.h"
#include "data/storage/network.h"
#include "data/storage/s3/sdk.h"

namespace rankrun::storage::s3 {
namespace {

using namespace Aws::S3::Model;
using Aws::Http::HttpResponseCode;

constexpr const char* kMarkName = "rankrun-upload";
constexpr const char* kContentType = "application/octet-stream";

const Aws::S3::S3Client& client() {
  static const auto* const instance = [] {
    const Settings& given = settings();
    return new Aws::S3::S3Client(given.credentials, nullptr, given.client);
  }();
  return *instance;
}

auto result_of(auto&& outcome) {
  if (!outcome.IsSuccess()) fail(outcome.GetError());
  return outcome.GetResultWithOwnership();
}

bool failed_with(const auto& outcome, std::string_view code) {
  return !outcome.IsSuccess() && outcome.GetError().GetExceptionName() == code;
}

bool failed_with(const auto& outcome, HttpResponseCode status) {
  return !outcome.IsSuccess() && outcome.GetError().GetResponseCode() == status;
}

// A bucket with Object Lock takes no body without a digest. MD5 is slower than many networks and
// directory buckets refuse it, so it is sent only once a server has asked for it.
template <typename Request>
auto send_body(Request& request, Pieces pieces, Range range, const auto& send) {
  static std::atomic<bool> was_asked = false;
  const auto send_with = [&](bool digest) {
    PiecesBuffer buffer(pieces, range);
    const auto body = std::make_shared<Aws::IOStream>(&buffer);
    using Aws::Utils::HashingUtils;
    if (digest)
      request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(*body)));
    request.SetContentLength(static_cast<long long>(range.size));
    request.SetBody(body);
    return send(request);
  };
  const bool digest = was_asked;
  auto outcome = send_with(digest);
  if (failed_with(outcome, "InvalidRequest") || failed_with(outcome, "MissingContentMD5")) {
    outcome = send_with(!digest);
    if (outcome.IsSuccess()) was_asked = !digest;
  }
  return result_of(outcome);
}

// Receives an answer straight into its destination. The SDK sends an error's body down the same
// stream and reads it back, so the first bytes are also kept here.
class Receiver final : public std::stringbuf {
 public:
  explicit Receiver(std::span<std::byte> into) : into_(into) {}

  size_t count() const { return count_; }

 private:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    constexpr size_t kKeptBytes = 16384;
    const auto bytes = std::as_bytes(std::span(data, size));
    if (count_ < kKeptBytes) std::stringbuf::xsputn(data, std::min(bytes.size(), kKeptBytes));
    if (count_ + bytes.size() <= into_.size()) std::ranges::copy(bytes, into_.begin() + count_);
    count_ += bytes.size();
    return size;
  }

  std::span<std::byte> into_;
  size_t count_ = 0;
};

}  // namespace

Object::Object(const Uri& uri, bool is_listed) {
  const std::string path = uri.text().substr(std::string_view("s3://").size());
  const size_t slash = path.find('/');
  if (slash == 0 || slash == std::string::npos || (slash + 1 == path.size() && !is_listed)) {
    throw Error(Reason::BadInput, "an S3 URI has the form s3://bucket/key");
  }
  bucket_ = path.substr(0, slash);
  key_ = path.substr(slash + 1);
  if (bucket_.contains('@')) {
    throw Error(Reason::BadInput, "an S3 URI takes no credentials; use the AWS_* variables");
  }
  // libcurl would resolve these, and so ask for another key than the one that was signed.
  if (const std::string names = path + '/'; names.contains("/./") || names.contains("/../")) {
    throw Error(Reason::BadInput, R"(an S3 key cannot have "." or ".." between its slashes)");
  }
}

template <typename Request>
Request Object::request() const {
  settings();  // Making a request already needs the SDK.
  Request request;
  request.SetBucket(bucket_);
  if constexpr (requires { request.SetKey(key_); }) request.SetKey(key_);
  return request;
}

Object::Fetched Object::get(uint64_t offset, std::span<std::byte> into,
                            const std::string& etag) const {
  std::optional<Receiver> receiver;
  auto get = request<GetObjectRequest>();
  get.SetRange(fmt::format("bytes={}-{}", offset, offset + into.size() - 1));
  if (!etag.empty()) get.SetIfMatch(etag);
  get.SetResponseStreamFactory(
      [&] { return Aws::New<Aws::IOStream>("", &receiver.emplace(into)); });
  auto outcome = client().GetObject(get);
  if (offset == 0 && failed_with(outcome, "InvalidRange")) return {};  // The object is empty.

  const GetObjectResult result = result_of(outcome);
  const size_t count = receiver->count();
  const bool whole = offset == 0 && result.GetContentRange().empty();
  const std::optional<ContentRange> given =
      whole ? ContentRange{{0, count}, count} : parse_content_range(result.GetContentRange());
  if (count > into.size() || !given || given->range != Range{offset, count}) {
    throw PassingFault("S3 did not send the range asked for");
  }
  return {count, given->total, result.GetETag()};
}

std::string Object::create_upload(const std::string& mark) const {
  auto create = request<CreateMultipartUploadRequest>();
  create.SetContentType(kContentType);
  create.AddMetadata(kMarkName, mark);
  std::string upload = result_of(client().CreateMultipartUpload(create)).GetUploadId();
  if (upload.empty()) {
    throw Error(Reason::StorageError, "the server's answer is not S3's; check AWS_ENDPOINT_URL");
  }
  return upload;
}

std::string Object::upload_part(const std::string& upload, int number, Pieces pieces,
                                Range range) const {
  auto part = request<UploadPartRequest>();
  part.SetUploadId(upload);
  part.SetPartNumber(number);
  const auto send = [](const auto& request) { return client().UploadPart(request); };
  std::string etag = send_body(part, pieces, range, send).GetETag();
  meters().bytes_written += static_cast<int64_t>(range.size);
  return etag;
}

bool Object::complete_upload(const std::string& upload, std::span<const std::string> etags) const {
  CompletedMultipartUpload parts;
  for (size_t i = 0; i < etags.size(); ++i) {
    parts.AddParts(CompletedPart().WithPartNumber(i + 1).WithETag(etags[i]));
  }
  auto complete = request<CompleteMultipartUploadRequest>();
  complete.SetUploadId(upload);
  complete.SetMultipartUpload(std::move(parts));
  auto outcome = client().CompleteMultipartUpload(complete);
  if (failed_with(outcome, "NoSuchUpload")) return false;
  // S3 sends its 200 before the work is done, so only the body tells of success.
  if (result_of(outcome).GetETag().empty()) throw PassingFault("S3 did not confirm the upload");
  return true;
}

void Object::abort_upload(const std::string& upload) const {
  auto abort = request<AbortMultipartUploadRequest>();
  abort.SetUploadId(upload);
  auto outcome = client().AbortMultipartUpload(abort);
  if (!failed_with(outcome, "NoSuchUpload")) result_of(outcome);
}

std::vector<std::string> Object::list_uploads() const {
  std::vector<std::string> uploads;
  auto list = request<ListMultipartUploadsRequest>();
  // A directory bucket lists only whole folders, in no order. Elsewhere the key itself sorts before
  // the longer keys that begin with it.
  const bool is_directory = bucket_.ends_with("--x-s3") || bucket_.ends_with("--xa-s3");
  const std::string prefix = is_directory ? key_.substr(0, key_.rfind('/') + 1) : key_;
  if (!prefix.empty()) list.SetPrefix(prefix);
  while (true) {
    const ListMultipartUploadsResult page = result_of(client().ListMultipartUploads(list));
    for (const MultipartUpload& upload : page.GetUploads()) {
      if (upload.GetKey() == key_) {
        uploads.push_back(upload.GetUploadId());
      } else if (!is_directory) {
        return uploads;
      }
    }
    const bool has_next =
        is_directory ? !page.GetNextKeyMarker().empty() : !page.GetUploads().empty();
    if (!page.GetIsTruncated() || !has_next) return uploads;
    list.SetKeyMarker(is_directory ? page.GetNextKeyMarker() : key_);
    if (!is_directory) list.SetUploadIdMarker(uploads.back());
  }
}

std::vector<Object::Listed> Object::list(std::string& token) const {
  auto list = request<ListObjectsV2Request>();
  list.SetPrefix(key_);
  if (!token.empty()) list.SetContinuationToken(token);
  const ListObjectsV2Result page = result_of(client().ListObjectsV2(list));
  std::vector<Listed> found;
  for (const auto& each : page.GetContents()) {
    found.push_back({each.GetKey().substr(key_.size()), static_cast<uint64_t>(each.GetSize()),
                     Time(std::chrono::milliseconds(each.GetLastModified().Millis()))});
  }
  token = page.GetIsTruncated() ? page.GetNextContinuationToken() : "";
  return found;
}

bool Object::put_new(std::span<const std::byte> bytes) const {
  auto put = request<PutObjectRequest>();
  put.SetContentType(kContentType);
  put.SetIfNoneMatch("*");
  bool is_made = true;
  send_body(put, {&bytes, 1}, {0, bytes.size()}, [&](const auto& request) {
    PutObjectOutcome outcome = client().PutObject(request);
    using enum HttpResponseCode;
    is_made = std::ranges::none_of(std::array{PRECONDITION_FAILED, CONFLICT, NOT_IMPLEMENTED},
                                   [&](auto status) { return failed_with(outcome, status); });
    return is_made ? outcome : PutObjectOutcome(PutObjectResult());
  });
  if (is_made) meters().bytes_written += std::ssize(bytes);
  return is_made;
}

void Object::put_empty() const {
  auto put = request<PutObjectRequest>();
  put.SetContentType(kContentType);
  send_body(put, {}, {}, [](const auto& request) { return client().PutObject(request); });
}

std::string Object::mark() const {
  auto outcome = client().HeadObject(request<HeadObjectRequest>());
  if (failed_with(outcome, HttpResponseCode::NOT_FOUND)) return "";
  auto metadata = result_of(outcome).GetMetadata();
  return metadata[kMarkName];
}

std::optional<std::string> Object::etag() const {
  auto outcome = client().HeadObject(request<HeadObjectRequest>());
  if (failed_with(outcome, HttpResponseCode::NOT_FOUND)) return std::nullopt;
  return failed_with(outcome, HttpResponseCode::FORBIDDEN) ? "" : result_of(outcome).GetETag();
}

void Object::remove(const std::string& etag) const {
  auto remove = request<DeleteObjectRequest>();
  if (!etag.empty()) remove.SetIfMatch(etag);
  auto outcome = client().DeleteObject(remove);
  if (failed_with(outcome, HttpResponseCode::PRECONDITION_FAILED)) return;
  if (!failed_with(outcome, "NoSuchKey")) result_of(outcome);
}

}  // namespace rankrun::storage::s3
