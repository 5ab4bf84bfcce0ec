#pragma once

#include <aws/s3/S3Errors.h>

namespace rankrun::storage::s3 {

// Throws the Error or PassingFault that a failed request stands for. Its message has the server's
// status and code but none of its text, which may quote the request's credentials.
[[noreturn]] void fail(const Aws::S3::S3Error& error);

}  // namespace rankrun::storage::s3
