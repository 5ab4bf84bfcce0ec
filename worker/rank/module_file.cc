#include "worker/rank/module_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "operator/api/uris.h"
#include "operator/base/crypto.h"
#include "operator/base/error.h"
#include "operator/base/fd.h"
#include "worker/storage/storage.h"

namespace rankrun {
namespace {

namespace fs = std::filesystem;

std::string read_whole(const storage::Uri& uri) {
  try {
    const auto source = storage::open(uri);
    std::string bytes(source->size(), '\0');
    source->read(0, std::as_writable_bytes(std::span(bytes)));
    return bytes;
  } catch (const Error& error) {
    throw Error(error.reason() == Reason::BadInput ? Reason::BadModule : error.reason(),
                "module: {}", error.what());
  }
}

Fd create(const std::string& path, int flags) {
  return Fd(checked(::open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0600), "create " + path));
}

// Returns the module's bytes, and leaves them in `path`.
std::string download_once(const storage::Uri& uri, const std::string& path) {
  const Fd lock = create(path + ".lock", O_RDONLY);
  checked(TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)), "lock " + path);
  if (fs::exists(path)) return read_whole(storage::Uri(path, "/"));

  std::string bytes = read_whole(uri);
  const std::string partial = path + ".partial";
  if (!write_all(create(partial, O_WRONLY | O_TRUNC).get(), bytes)) checked(-1, "write " + partial);
  fs::rename(partial, path);
  return bytes;
}

}  // namespace

ModuleFile fetch_module(const Setup& setup) {
  const storage::Uri uri(module_uri(setup.job), setup.base_folder);
  ModuleFile module{.name = uri.redacted()};
  if (const auto path = uri.local_path()) {
    module.path = *path;
    module.sha256 = sha256(read_whole(uri));
  } else {
    module.path = setup.work_folder + "/module" + fs::path(module.name).extension().string();
    module.sha256 = sha256(download_once(uri, module.path));
  }

  const std::string& expected = setup.job.spec.module_sha256;
  if (!expected.empty() && module.sha256 != expected) {
    throw Error(Reason::BadModule, "module {} has the SHA-256 {}, but spec.moduleSha256 is {}",
                module.name, module.sha256, expected);
  }
  return module;
}

}  // namespace rankrun
