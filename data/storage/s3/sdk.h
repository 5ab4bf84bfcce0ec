#pragma once

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/s3/S3ClientConfiguration.h>
#include <aws/s3/S3Errors.h>

#include <memory>

namespace rankrun::storage::s3 {

// What the AWS_* variables and the shared configuration files say.
struct Settings {
  Aws::S3::S3ClientConfiguration client;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
};

// The first call starts the SDK and its threads, after which the process must not fork. The SDK is
// never shut down.
const Settings& settings();

// Throws the Error or PassingFault that a failed request stands for. Its message has the server's
// status and code but none of its text, which may quote the request's credentials.
[[noreturn]] void fail(const Aws::S3::S3Error& error);

}  // namespace rankrun::storage::s3
