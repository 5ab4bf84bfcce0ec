#include "data/storage/s3/sdk.h"

#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>

#include <algorithm>
#include <array>

#include "common/base/host.h"
#include "common/base/text.h"
#include "data/storage/network.h"

namespace rankrun::storage::s3 {
namespace {

// Transfers go through libcurl. These threads serve only credential providers, and by default there
// would be one for every two cores in every rank.
std::shared_ptr<Aws::Crt::Io::ClientBootstrap> small_bootstrap() {
  Aws::Crt::Io::EventLoopGroup loops(1);
  Aws::Crt::Io::DefaultHostResolver resolver(loops, /*maxHosts=*/8, /*maxTTL=*/30);
  return std::make_shared<Aws::Crt::Io::ClientBootstrap>(loops, resolver);
}

Settings load() {
  const std::chrono::milliseconds stall = stall_timeout();
  Aws::SDKOptions options;
  options.ioOptions.clientBootstrap_create_fn = small_bootstrap;
  options.httpOptions.compliantRfc3986Encoding = true;
  options.httpOptions.preservePathSeparators = true;
  // Keys in the environment head the credential chain. The rest of it, which then is never asked,
  // would spend most of the start-up time on loading certificates.
  const bool has_keys = !first_variable({"AWS_ACCESS_KEY_ID"}).empty() &&
                        !first_variable({"AWS_SECRET_ACCESS_KEY"}).empty();
  if (has_keys) options.ioOptions.tlsConnectionOptions_create_fn = [] { return nullptr; };
  Aws::InitAPI(options);

  Aws::S3::S3ClientConfiguration client;
  client.endpointOverride = Aws::Config::EndpointResolver::EndpointSource("s3", client.profileName);
  client.useVirtualAddressing = client.endpointOverride.empty();
  client.caFile = first_variable({"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  client.caPath = first_variable({"SSL_CERT_DIR"});
  client.allowSystemProxy = true;
  client.maxConnections = kMaxSmallTransfers;
  client.connectTimeoutMs = std::chrono::milliseconds(kConnectTimeout).count();
  client.requestTimeoutMs = stall.count();
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
  if (has_keys) {
    credentials = std::make_shared<Aws::Auth::EnvironmentAWSCredentialsProvider>();
  } else {
    credentials = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>(
        client.ResolveCredentialProviderConfig());
  }
  // with_retries() does the retrying.
  client.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(/*maxRetries=*/0);
  // Many servers other than AWS's refuse the SDK's optional checksums.
  client.checksumConfig = {Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED,
                           Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED};
  return {std::move(client), std::move(credentials)};
}

struct Meaning {
  std::string_view code;
  Reason reason;
  std::string_view cause;
};

constexpr auto kMeanings = std::to_array<Meaning>({
    {"NoSuchKey", Reason::BadInput, "the bucket has no such key"},
    {"NoSuchBucket", Reason::BadInput, "there is no such bucket"},
    {"InvalidBucketName", Reason::BadInput, "that is not a valid name for a bucket"},
    {"KeyTooLongError", Reason::BadInput, "the key is too long"},
    {"InvalidObjectState", Reason::BadInput, "it is archived, and must be restored first"},
    {"NoSuchUpload", Reason::StorageError, "its staging has been discarded"},
    {"PreconditionFailed", Reason::StorageError, "it changed while it was being read"},
    {"InvalidAccessKeyId", Reason::AccessDenied, "access is denied: the access key is unknown"},
    {"SignatureDoesNotMatch", Reason::AccessDenied, "access is denied: the secret key is wrong"},
    {"ExpiredToken", Reason::AccessDenied, "access is denied: the session token has expired"},
    {"InvalidToken", Reason::AccessDenied, "access is denied: the session token is not valid"},
});

std::string header(const Aws::S3::S3Error& error, const std::string& name) {
  const auto found = error.GetResponseHeaders().find(name);
  return found == error.GetResponseHeaders().end() ? "" : found->second;
}

bool was_never_sent(const Aws::S3::S3Error& error) {
  using enum Aws::Client::CoreErrors;
  const auto type = static_cast<Aws::Client::CoreErrors>(error.GetErrorType());
  return type == ENDPOINT_RESOLUTION_FAILURE || type == CLIENT_SIGNING_FAILURE;
}

// The SDK's message is "curlCode: 7, <libcurl's fixed text>; Details: <text that may quote URLs>".
[[noreturn]] void fail_to_reach(std::string_view message) {
  const bool untrusted =
      message.starts_with("curlCode: 60,") || message.starts_with("curlCode: 77,");
  if (message.starts_with("curlCode"))
    message.remove_prefix(message.find(' ', message.find(',')) + 1);
  const Aws::S3::S3ClientConfiguration& client = settings().client;
  const std::string cause = fmt::format(
      "the connection to S3 at {} failed: {}",
      client.endpointOverride.empty() ? client.region : redact_uri(client.endpointOverride),
      message.substr(0, message.find(';')));
  if (untrusted)
    throw Error(Reason::StorageError, "{}; set AWS_CA_BUNDLE to the server's CA", cause);
  throw PassingFault(cause);
}

}  // namespace

const Settings& settings() {
  static const Settings* const loaded = new Settings(load());
  return *loaded;
}

void fail(const Aws::S3::S3Error& error) {
  if (error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION) {
    fail_to_reach(error.GetMessage());
  }
  if (was_never_sent(error)) {
    throw Error(Reason::StorageError, "check the bucket, AWS_ENDPOINT_URL and AWS_REGION: {}",
                redact_text(error.GetMessage()));
  }
  // S3 can send an error, or break off, after its 200. The SDK keeps neither status nor code then.
  if (error.GetResponseCode() == Aws::Http::HttpResponseCode::REQUEST_NOT_MADE) {
    throw PassingFault("S3 answered HTTP 200, but with an error or a malformed body");
  }
  const int status = static_cast<int>(error.GetResponseCode());
  const std::string& code = error.GetExceptionName();
  const std::string said = fmt::format("HTTP {}{}", status, code_suffix(code));
  if (const auto* known = std::ranges::find(kMeanings, code, &Meaning::code);
      known != kMeanings.end()) {
    throw Error(known->reason, "{}: {}", known->cause, said);
  }
  // The SDK also asks for another try once it has corrected for a wrong clock.
  if (is_passing(status) || (status < 500 && error.ShouldRetry())) {
    throw PassingFault("S3 answered " + said,
                       parse_retry_after(header(error, "retry-after"), now()));
  }
  if (status == 401 || status == 403) {
    throw Error(Reason::AccessDenied, "access is denied: {}; {}", said,
                settings().credentials->GetAWSCredentials().IsEmpty()
                    ? "no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    : "check the permissions of the credentials");
  }
  const std::string region = header(error, "x-amz-bucket-region");
  if (!region.empty() && region != settings().client.region) {
    throw Error(Reason::StorageError, "the bucket is in another region: set AWS_REGION to {:?}",
                printable(region, 32));
  }
  throw Error(Reason::StorageError, "S3 answered {}", said);
}

}  // namespace rankrun::storage::s3
