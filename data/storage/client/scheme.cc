#include <sys/socket.h>
#include <unistd.h>

#include <semaphore>

#include <nlohmann/json.hpp>

#include "common/net/local_socket.h"
#include "data/storage/client/client.h"
#include "data/storage/network.h"

namespace rankrun::storage {
namespace {

using Fields = nlohmann::json;

constexpr size_t kMostAnswerBytes = size_t{256} << 20;  // A listing's.
constexpr int kMostLines = 2;                           // Each is a port-forward.

// One process's connections. None that forks has any yet.
class Lines {
 public:
  ClientMessage exchange(const ClientMessage& request) {
    turns_.acquire();
    const std::shared_ptr<void> turn(nullptr, [this](void*) { turns_.release(); });
    Fd line = take();
    const auto lost = [] { return PassingFault("kubectl rankrun, which has it, does not answer"); };
    const std::string bytes = request.framed();
    for (std::string_view rest = bytes; !rest.empty();) {
      const ssize_t count =
          TEMP_FAILURE_RETRY(::send(line.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
      if (count < 0) throw lost();
      rest.remove_prefix(count);
    }
    ClientMessage answer = ClientMessage::read(
        [&](std::span<char> into) {
          while (!into.empty()) {
            const ssize_t count = TEMP_FAILURE_RETRY(::read(line.get(), into.data(), into.size()));
            if (count <= 0) throw lost();
            into = into.subspan(count);
          }
        },
        kMostAnswerBytes);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(line));
    return answer;
  }

 private:
  Fd take() {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      Fd line = std::move(idle_.back());
      idle_.pop_back();
      return line;
    }
    Fd line = net::connect_locally(kClientSocket, stall_timeout());
    if (!line) throw Error(Reason::BadInput, "only the pods of its own job can reach it");
    return line;
  }

  std::counting_semaphore<> turns_{kMostLines};
  std::mutex mutex_;
  std::vector<Fd> idle_;
};

struct Answer {
  Fields result;
  std::string bytes;
};

Answer ask_once(const Uri& uri, const char* action, Fields fields, std::string_view bytes) {
  static Lines lines;
  const size_t slash = uri.text().find('/', uri.text().find("://") + 3);
  fields["action"] = action;
  fields["path"] = slash == std::string::npos ? "" : uri.text().substr(slash + 1);
  ClientMessage request{.bytes = std::string(bytes)};
  Fields::to_msgpack(fields, request.fields);
  ClientStore* store = ClientStore::own();
  ClientMessage message = store != nullptr ? store->answer(request) : lines.exchange(request);
  Fields answer = Fields::from_msgpack(message.fields);
  if (answer.contains("reason")) {
    throw Error(reason_named(answer.at("reason").get<std::string>()), "{}",
                answer.at("message").get<std::string>());
  }
  return {std::move(answer.at("result")), std::move(message.bytes)};
}

Answer ask(const Uri& uri, const char* action, const Fields& fields = {},
           std::string_view bytes = {}) {
  Answer answer;
  with_retries([&] { answer = ask_once(uri, action, fields, bytes); });
  return answer;
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void write_range(const Uri& uri, const std::string& handle, uint64_t offset,
                 std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += kMostClientBytes) {
    ask(uri, "write", {{"handle", handle}, {"offset", offset + done}},
        as_text(bytes).substr(done, kMostClientBytes));
  }
}

class ClientDraft final : public Draft {
 public:
  explicit ClientDraft(const Uri& uri) : uri_(uri), handle_(ask(uri, "begin").result) {}

  std::string handle() const override { return handle_; }

  void write(Pieces pieces) override {
    for (uint64_t offset = 0; const std::span<const std::byte> piece : pieces) {
      write_range(uri_, handle_, std::exchange(offset, offset + piece.size()), piece);
    }
  }

  void adopt(const std::vector<std::string>& /*receipts*/) override {}
  void publish() override { ask(uri_, "publish", {{"handle", handle_}}); }

 private:
  const Uri uri_;
  const std::string handle_;
};

class ClientScheme final : public Scheme {
 public:
  std::unique_ptr<Source> open(const Uri& uri, Access access) const override {
    const Answer first =
        ask(uri, "read", {{"offset", 0}, {"size", RemoteSource::start_bytes(access)}});
    const auto fetch = [uri, version = first.result.at("version").get<std::string>()](
                           uint64_t offset, std::span<std::byte> into) {
      const Fields range = {{"offset", offset}, {"size", into.size()}, {"version", version}};
      const std::string bytes = ask(uri, "read", range).bytes;
      if (bytes.empty()) throw Error(Reason::StorageError, "it has become shorter");
      return bytes.copy(reinterpret_cast<char*>(into.data()), into.size());
    };
    const auto start = std::as_bytes(std::span(first.bytes));
    return std::make_unique<RemoteSource>(first.result.at("size").get<uint64_t>(),
                                          std::vector(start.begin(), start.end()), fetch, access);
  }

  std::unique_ptr<Draft> begin(const Uri& uri, const Writer& /*writer*/) const override {
    return std::make_unique<ClientDraft>(uri);
  }

  std::string write_part(const Uri& uri, const std::string& handle, int /*index*/, uint64_t offset,
                         std::span<const std::byte> bytes) const override {
    write_range(uri, handle, offset, bytes);
    return "";
  }

  void discard(const Uri& uri, const std::string& handle) const override {
    ask(uri, "discard", {{"handle", handle}});
  }

  void discard_earlier(const Uri& uri, const Writer& /*writer*/,
                       const std::string& spared) const override {
    ask(uri, "discardOthers", {{"handle", spared}});
  }

  std::optional<std::string> version_of(const Uri& uri) const override {
    const Fields version = ask(uri, "version").result;
    return version.is_null() ? std::nullopt : std::optional(version.get<std::string>());
  }

  void remove(const Uri& uri, const std::string& version) const override {
    ask(uri, "remove", {{"version", version}});
  }

  void list(const Uri& folder, const std::function<void(Entry)>& visit,
            const FolderFilter& enters) const override {
    const Answer answer = ask(folder, "list");
    for (const Fields& file : answer.result) {
      std::string name = file.at(0);
      size_t slash = name.find('/');
      while (slash != name.npos && enters(name.substr(0, slash))) slash = name.find('/', slash + 1);
      if (slash == name.npos) visit({std::move(name), file.at(1)});
    }
  }

  bool create(const Uri& uri, std::span<const std::byte> bytes) const override {
    return bytes.size() <= kMostClientBytes &&
           ask(uri, "create", {}, as_text(bytes)).result == true;
  }

  void set_marker(const Uri& uri) const override { ask(uri, "set"); }
  void remove_marker(const Uri& uri) const override { ask(uri, "remove"); }

  std::vector<Marker> markers_in(const Uri& folder) const override {
    std::vector<Marker> markers;
    const Answer answer = ask(folder, "list");
    for (const Fields& file : answer.result) {
      markers.push_back({file.at(0), Time(std::chrono::seconds(file.at(2).get<int64_t>()))});
    }
    return markers;
  }
};

}  // namespace

const Scheme* client_scheme() {
  static const ClientScheme scheme;
  return &scheme;
}

}  // namespace rankrun::storage
