#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include <nlohmann/json.hpp>

#include "common/base/crypto.h"
#include "common/base/fd.h"
#include "data/storage/client/client.h"

namespace rankrun::storage {
namespace {

namespace fs = std::filesystem;

std::atomic<ClientStore*> own_store = nullptr;

std::optional<struct stat> status_of(const fs::path& path) {
  struct stat status{};
  const bool is_file = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  return is_file ? std::optional(status) : std::nullopt;
}

std::string version_from(const struct stat& status) {
  return fmt::format("{} {}.{}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void write_at(const fs::path& path, int flags, uint64_t offset, std::string_view bytes) {
  const Fd file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | flags, DEFFILEMODE));
  if (!file || ::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0 ||
      !write_all(file.get(), bytes)) {
    throw Error(Reason::StorageError, "on the machine of kubectl rankrun: {}", errno_text());
  }
}

}  // namespace

std::string ClientMessage::framed() const {
  const std::array lengths{static_cast<uint32_t>(fields.size()),
                           static_cast<uint32_t>(bytes.size())};
  return std::string(reinterpret_cast<const char*>(lengths.data()), sizeof lengths) + fields +
         bytes;
}

ClientMessage ClientMessage::read(const std::function<void(std::span<char>)>& fill,
                                  size_t most_fields) {
  std::array<uint32_t, 2> lengths{};
  fill({reinterpret_cast<char*>(lengths.data()), sizeof lengths});
  if (lengths[0] > most_fields || lengths[1] > kMostClientBytes) {
    throw Error(Reason::StorageError, "a message is too long");
  }
  ClientMessage message{std::string(lengths[0], '\0'), std::string(lengths[1], '\0')};
  fill(message.fields);
  fill(message.bytes);
  return message;
}

class ClientStore::Request {
  using Json = nlohmann::json;

 public:
  Request(ClientStore& store, const ClientMessage& message)
      : store_(store), fields_(Json::from_msgpack(message.fields)), bytes_(message.bytes) {
    const fs::path name = fields_.at("path").get<std::string>();
    if (name.is_absolute() || name.native().contains('\0') || std::ranges::contains(name, "..")) {
      throw Error(Reason::AccessDenied, "it is outside of the job's files");
    }
    path_ = store.folder_ / "files" / name;
  }

  Json carry_out(std::string& content) {
    const std::string action = fields_.at("action");
    if (action == "read") return read(content);
    if (action == "list") return list();
    if (action == "write") {
      write_at(draft(), 0, fields_.at("offset"), bytes_);
      return {};
    }
    const std::scoped_lock lock(store_.mutex_);
    const std::optional<struct stat> present = status_of(path_);
    if (action == "version") return present ? Json(version_from(*present)) : Json();
    if (action == "begin") return begin();
    if (action == "create" && present) return false;
    if (action == "create" || action == "set") return put();
    if (action == "publish") {
      publish(handle());
    } else if (action == "discard") {
      discard([&](const std::string& each) { return each == handle(); });
    } else if (action == "discardOthers") {
      discard([&](const std::string& each) { return each != handle(); });
    } else if (action == "remove" && present) {
      if (fields_.value("version", version_from(*present)) == version_from(*present)) {
        fs::remove(path_);
      }
    }
    return {};
  }

 private:
  std::string handle() const { return fields_.at("handle"); }

  fs::path draft() const {
    const std::scoped_lock lock(store_.mutex_);
    check_draft(handle());
    return store_.folder_ / handle();
  }

  void check_draft(const std::string& name) const {
    const auto found = store_.drafts_.find(name);
    if (found == store_.drafts_.end() || found->second != path_) {
      throw Error(Reason::StorageError, "its staging has been discarded");
    }
  }

  Json read(std::string& content) const {
    const Fd file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
      throw Error(Reason::BadInput, "there is no such file");
    }
    if (fields_.value("version", version_from(status)) != version_from(status)) {
      throw Error(Reason::StorageError, "it changed while it was being read");
    }
    content.resize(std::min(fields_.at("size").get<size_t>(), kMostClientBytes));
    content.resize(checked(
        ::pread(file.get(), content.data(), content.size(), fields_.at("offset")), "read it"));
    return {{"size", status.st_size}, {"version", version_from(status)}};
  }

  // Each file's name, size and time.
  Json list() const {
    Json files = Json::array();
    std::error_code missing;
    const fs::path folder = path_ / "";
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
      if (const auto status = status_of(entry)) {
        const std::string name = entry.path().native().substr(folder.native().size());
        files.push_back(Json::array({name, status->st_size, status->st_mtime}));
      }
    }
    return files;
  }

  std::string begin() {
    std::string name = random_hex(16);
    write_at(store_.folder_ / name, O_CREAT | O_EXCL, 0, bytes_);
    store_.drafts_[name] = path_;
    return name;
  }

  bool put() {
    publish(begin());
    return true;
  }

  void publish(const std::string& name) {
    check_draft(name);
    fs::create_directories(path_.parent_path());
    fs::rename(store_.folder_ / name, path_);
    store_.drafts_.erase(name);
  }

  void discard(const std::function<bool(const std::string& handle)>& is_unwanted) {
    std::erase_if(store_.drafts_, [&](const auto& draft) {
      return draft.second == path_ && is_unwanted(draft.first) &&
             fs::remove(store_.folder_ / draft.first);
    });
  }

  ClientStore& store_;
  const Json fields_;
  const std::string& bytes_;
  fs::path path_;
};

ClientStore::ClientStore(fs::path folder) : folder_(std::move(folder)) { own_store = this; }

ClientStore::~ClientStore() { own_store = nullptr; }

ClientStore* ClientStore::own() { return own_store; }

ClientMessage ClientStore::answer(const ClientMessage& request) {
  ClientMessage message;
  nlohmann::json fields;
  try {
    fields["result"] = Request(*this, request).carry_out(message.bytes);
  } catch (const Error& error) {
    fields = {{"reason", name_of(error.reason())}, {"message", error.what()}};
  } catch (const std::exception& error) {
    fields = {{"reason", name_of(Reason::StorageError)}, {"message", error.what()}};
  }
  nlohmann::json::to_msgpack(fields, message.fields);
  return message;
}

}  // namespace rankrun::storage
