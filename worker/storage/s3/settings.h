#pragma once

#include <memory>

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/s3/S3ClientConfiguration.h>

namespace rankrun::storage::s3 {

// What the AWS_* variables and the shared configuration files say.
struct Settings {
  Aws::S3::S3ClientConfiguration client;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> credentials;
};

// The first call starts the SDK and its threads, after which the process must not fork. The SDK is
// never shut down.
const Settings& settings();

}  // namespace rankrun::storage::s3
