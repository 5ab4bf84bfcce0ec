// What reaches the coordinator: framing, the greeting and a pod's messages.

#include "tests/fuzz/fuzz.h"
#include "worker/coordinator/admission.h"
#include "worker/coordinator/referee.h"

void rankrun::fuzz(std::string_view input) {
  using namespace worker;
  using namespace coordinator;
  constexpr int kRanks = 4;
  if (input.starts_with('H')) {
    const auto hello = std::get<Hello>(decode<FromStranger>(input.substr(1)));
    check_hello(hello, {kRanks, "key"}, "1");
    insist(hello.member.pod_index == 1);
    return;
  }
  Referee referee(kRanks, 1);
  while (const auto content = take_frame(input, kMaxHelloBytes)) {
    const auto message = decode<FromPod>(*content);
    const auto* from = std::get_if<FromGroup>(&message);
    if (const auto* standing = from ? std::get_if<Standing>(&from->news) : nullptr) {
      insist(decode<Standing>(encode(*standing)) == *standing);
      referee.take(*standing);
    }
    referee.on_tick();
  }
  referee.final_verdict();
}
