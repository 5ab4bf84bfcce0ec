#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "worker/rendezvous/message.h"

// What the processes of a job with items say to each other.
namespace rankrun {

// With items, all that is said to or by a crew, or the keeper, travels inside a Kind::Addressed.
inline constexpr int kKeeper = -1;
Message addressed(int crew, const Message& message);
std::pair<int, Message> opened(const Message& addressed);

// What a crew gets at Barrier::Next.
struct Turn {
  std::optional<int> item;  // With none, the crew ends.
  std::optional<int> next;  // Worth fetching, though another crew may get it.
  std::string lease;        // See ItemRecord.
};

Message release_message(const Turn& turn);
Turn turn_of(const Message& release);

// A porter's word that one rank's outputs are published, or why they are not.
struct Delivery {
  int item = 0;
  int rank = 0;
  std::string record;              // The rank's encoded RankRecord.
  std::optional<Failure> failure;  // With a Mismatch they are published all the same.
};

Message delivered_message(const Delivery& delivery);
Delivery delivery_of(const Message& delivered);

// How one try of an item has ended, for the keeper to record.
struct ItemOutcome {
  int item = 0;
  int crew = 0;
  int tries = 0;
  bool is_final = true;
  std::optional<Failure> failure;
  std::vector<std::string> records;  // By rank, if its outputs are published.
};

std::string encode(const ItemOutcome& outcome);
ItemOutcome decode_outcome(std::string_view text);

enum class ItemState : char { Open = '.', Succeeded = 's', Mismatched = 'm', Failed = 'f' };

// What the keeper has read of earlier attempts.
struct Recollection {
  std::string lease;
  std::vector<ItemState> states;    // By item.
  std::map<int, int> failed_tries;  // Of open items.
};

std::string encode(const Recollection& recollection);
Recollection decode_recollection(std::string_view text);

}  // namespace rankrun
