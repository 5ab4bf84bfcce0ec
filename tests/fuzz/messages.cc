// What reaches the coordinator: framing, the handshake and standings.

#include "tests/fuzz/fuzz.h"
#include "worker/rendezvous/handshake.h"
#include "worker/rendezvous/referee.h"

void rankrun::fuzz(std::string_view input) {
  constexpr int kRanks = 4;
  Referee referee(kRanks, 1);
  for (std::string_view rest = input; const auto message = take_message(rest, kMaxHelloBytes);) {
    insist(input.substr(0, input.size() - rest.size()).ends_with(encode(*message)));
    if (message->kind == Kind::Hello) {
      check_hello(*message, {"uid", 1, kRanks, "token", "key"}, "nonce");
      insist(false);  // The token cannot be guessed.
    }
    referee.take(standing_of(*message, kRanks));
    referee.on_tick();
  }
  referee.final_verdict();
}
