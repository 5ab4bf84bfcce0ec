// meeting CLIENTS VALUE_BYTES: the supervisors' clients share one thread, and the coordinator has
// another. It prints the seconds until each has read every key, and the requests that this took.

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <deque>
#include <filesystem>
#include <thread>
#include <unordered_map>

#include "common/api/worker.h"
#include "tests/bench/programs/one_heap.h"
#include "worker/coordinator/client.h"
#include "worker/coordinator/server.h"

namespace rankrun::worker::coordinator {
namespace {

constexpr const char* kSecret = "secret";

struct Plan {
  std::vector<std::string> keys;
  std::string value;
  int waiting = 0;
};

class Supervisor {
 public:
  Supervisor(net::EventLoop& loop, const net::Listener& listener, int index, Plan& plan)
      : index_(index),
        plan_(plan),
        client_(loop, listener.endpoint, {.pod_index = index}, pod_ticket(kSecret, index),
                {[this] { arrive(); },
                 [this](const ToPod& message) { on(std::get<ToGroup>(message).order); },
                 [](const std::string& why) { throw Error(Reason::SystemError, "{}", why); }},
                "127.0.0.1") {}

 private:
  void arrive() {
    client_.send(FromGroup{0, Put{plan_.keys[index_], plan_.value}});
    client_.send(FromGroup{0, Arrive{}});
  }

  void on(const GroupOrder& order) {
    if (const auto* entries = std::get_if<Entries>(&order)) {
      for (auto& [key, value] : decode<std::vector<Put>>(entries->packed)) {
        store_[std::move(key)] = std::move(value);
      }
      return;
    }
    for (const std::string& key : plan_.keys) {
      if (store_.at(key) != plan_.value) throw Error(Reason::SystemError, "{} is wrong", key);
    }
    --plan_.waiting;
  }

  int index_;
  Plan& plan_;
  std::unordered_map<std::string, std::string> store_;
  Client client_;
};

// As the kernel has counted them: the segments with data that the accepted sockets received.
uint64_t count_requests(const net::Listener& listener) {
  const auto port_of = [](int socket) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    return ::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0
               ? address.sin_port
               : 0;
  };
  uint64_t requests = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int socket = std::stoi(entry.path().filename());
    if (port_of(socket) != port_of(listener.socket.get())) continue;
    tcp_info info{};
    socklen_t size = sizeof info;
    checked(::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size), "ask about a socket");
    requests += info.tcpi_data_segs_in;
  }
  return requests;
}

void meet(int count, size_t value_bytes) {
  Plan plan{.value = std::string(value_bytes, 'x'), .waiting = count};
  for (int index = 0; index < count; ++index) plan.keys.push_back(fmt::format("key-{}", index));
  Spec spec;
  spec.ranks = count;
  net::EventLoop server_loop;
  net::EventLoop client_loop;
  const net::Listener listener = net::listen_on("127.0.0.1");
  const Server server(server_loop, listener, rules_of(spec), {count, kSecret}, {});
  std::deque<Supervisor> clients;
  const std::jthread coordinator([&](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { server_loop.post([] {}); });
    server_loop.run_until([&] { return stop.stop_requested(); });
  });

  Stopwatch stopwatch;
  for (int index = 0; index < count; ++index)
    clients.emplace_back(client_loop, listener, index, plan);
  client_loop.run_until([&] { return plan.waiting == 0; });
  const double seconds = stopwatch.lap();
  fmt::print(R"({{"clients": {}, "seconds": {}, "requests": {}}})", count, seconds,
             count_requests(listener));
}

}  // namespace
}  // namespace rankrun::worker::coordinator

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape)
  keep_freed_memory();
  rankrun::worker::coordinator::meet(std::stoi(argv[1]), std::stoul(argv[2]));
}
