#include "worker/stacks/unwinder.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include "common/base/error.h"
#include "worker/stacks/proc.h"

namespace rankrun::worker::stacks {
namespace {

constexpr size_t kMostFrames = 256;
constexpr int kStackRegister = 7;  // In DWARF's numbers.

// After a stop the kernel takes these up again by itself.
constexpr auto kRestartedCalls =
    std::to_array<int>({SYS_poll, SYS_ppoll, SYS_select, SYS_pselect6, SYS_nanosleep,
                        SYS_clock_nanosleep, SYS_futex, SYS_wait4, SYS_waitid, SYS_pause});

// elfutils' own would stop the process to read its vDSO, which is the same as ours.
int find_elf(Dwfl_Module* /*module*/, void** /*data*/, const char* name, Dwarf_Addr /*base*/,
             char** /*file_name*/, Elf** elf) {
  if (name[0] == '[') {
    static const auto* header = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
    static std::string image(reinterpret_cast<const char*>(header),
                             header->e_shoff + (header->e_shnum * sizeof(Elf64_Shdr)));
    *elf = ::elf_memory(image.data(), image.size());
  }
  std::error_code gone;
  return std::filesystem::is_regular_file(name, gone) ? ::open(name, O_RDONLY | O_CLOEXEC) : -1;
}

// elfutils' own may ask a server.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                       Dwarf_Addr /*base*/, const char* /*file_name*/, const char* /*link*/,
                       GElf_Word /*crc*/, char** /*debug_file_name*/) {
  return -1;
}

// Without return type, template arguments, parameters or version.
std::string short_name(const char* symbol) {
  std::string whole(symbol, std::strcspn(symbol, "@."));
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(whole.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!whole.starts_with("_Z") || !demangled) return whole;
  std::string name;
  int depth = 0;
  for (const char letter : std::string_view(demangled.get())) {
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0 && (letter != ':' || !name.empty()) && (letter != ':' || !name.ends_with("::")))
      name += letter;
    if (letter == '>' || letter == ')' || letter == ']') depth = std::max(depth - 1, 0);
  }
  for (size_t at = 0; (at = name.find(" const")) != std::string::npos;) name.erase(at, 6);
  return name.substr(name.rfind(' ') + 1);
}

struct Symbol {
  uint64_t offset;
  uint32_t size;
  int index;
};

std::vector<Symbol> functions_of(Dwfl_Module* module, Dwarf_Addr start) {
  std::vector<Symbol> symbols;
  for (int index = 0, count = ::dwfl_module_getsymtab(module); index < count; ++index) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    ::dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0) {
      symbols.push_back({address - start, static_cast<uint32_t>(symbol.st_size), index});
    }
  }
  std::ranges::sort(symbols, {}, &Symbol::offset);
  return symbols;
}

// elfutils would go through all of a framework's million symbols for each frame.
void name(Frame& frame, Dwfl* dwfl) {
  const uint64_t code = frame.code - (frame.is_interrupted ? 0 : 1);
  Dwfl_Module* module = ::dwfl_addrmodule(dwfl, code);
  if (module == nullptr) return;
  Dwarf_Addr start = 0;
  const std::string path =
      ::dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  frame.library = path.starts_with('[') ? "vdso" : path.substr(path.rfind('/') + 1);

  static std::map<std::pair<std::string, std::filesystem::file_time_type>, std::vector<Symbol>>
      known;
  std::error_code gone;
  const auto [entry, is_new] =
      known.try_emplace({path, std::filesystem::last_write_time(path, gone)});
  if (is_new) entry->second = functions_of(module, start);
  const auto next = std::ranges::upper_bound(entry->second, code - start, {}, &Symbol::offset);
  if (next == entry->second.begin() || code - start >= next[-1].offset + next[-1].size) return;
  GElf_Sym symbol{};
  GElf_Addr address = 0;
  const char* found = ::dwfl_module_getsym_info(module, next[-1].index, &symbol, &address, nullptr,
                                                nullptr, nullptr);
  if (found != nullptr) frame.function = short_name(found);
}

int add_frame(Dwfl_Frame* state, void* list) {
  Frames& frames = *static_cast<Frames*>(list);
  Frame frame;
  if (!::dwfl_frame_pc(state, &frame.code, &frame.is_interrupted)) return DWARF_CB_ABORT;
  ::dwfl_frame_reg(state, kStackRegister, &frame.stack);
  frames.push_back(frame);
  return frames.size() < kMostFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

}  // namespace

struct Unwinder::Callbacks {
  static bool get_thread(Dwfl* /*dwfl*/, pid_t /*thread*/, void* self, void** thread_self) {
    *thread_self = self;
    return true;
  }

  static bool read(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const auto& unwinder = *static_cast<Unwinder*>(self);
    const std::string& copy = unwinder.start_->stack;
    const uint64_t offset = address - unwinder.start_->registers.rsp;
    if (offset < copy.size() && offset + sizeof *word <= copy.size()) {
      std::memcpy(word, &copy[offset], sizeof *word);
      return true;
    }
    const std::optional<uint64_t> live = unwinder.word_at(address);
    *word = live.value_or(0);
    return live.has_value();
  }

  static bool set_registers(Dwfl_Thread* thread, void* self) {
    const auto& unwinder = *static_cast<Unwinder*>(self);
    const user_regs_struct& r = unwinder.start_->registers;
    const auto words =
        std::to_array<Dwarf_Word>({r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                   r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15});
    ::dwfl_thread_state_register_pc(thread, r.rip);
    return unwinder.has_registers_
               ? ::dwfl_thread_state_registers(thread, 0, words.size(), words.data())
               : ::dwfl_thread_state_registers(thread, kStackRegister, 1, &words[kStackRegister]);
  }
};

Unwinder::Unwinder(pid_t process)
    : process_(process),
      memory_(checked(::open(fmt::format("/proc/{}/mem", process).c_str(), O_RDONLY | O_CLOEXEC),
                      "read its memory")) {
  static constexpr Dwfl_Callbacks kFiles{.find_elf = find_elf,
                                         .find_debuginfo = find_no_debug_file};
  static constexpr Dwfl_Thread_Callbacks kThreads{
      .next_thread = [](Dwfl*, void*, void**) -> pid_t { return 0; },
      .get_thread = Callbacks::get_thread,
      .memory_read = Callbacks::read,
      .set_initial_registers = Callbacks::set_registers};
  dwfl_ = ::dwfl_begin(&kFiles);
  refresh();
  ::dwfl_attach_state(dwfl_, nullptr, process, &kThreads, this);
}

Unwinder::~Unwinder() { ::dwfl_end(dwfl_); }

void Unwinder::refresh() {
  ::dwfl_report_begin(dwfl_);
  ::dwfl_linux_proc_report(dwfl_, process_);
  ::dwfl_report_end(dwfl_, nullptr, nullptr);
}

bool Unwinder::unwind(pid_t thread, const Snapshot& start, bool has_registers, Frames& frames) {
  start_ = &start;
  has_registers_ = has_registers;
  ::dwfl_getthread_frames(dwfl_, thread, add_frame, &frames);
  for (Frame& frame : frames) name(frame, dwfl_);
  // A thread begins in the C library, or in _start, which calls it.
  const auto is_in_libc = [](const Frame& frame) {
    return frame.library.starts_with("libc.") || frame.library.starts_with("libc-");
  };
  return frames.size() > 3 && std::any_of(frames.end() - 2, frames.end(), is_in_libc);
}

Frames Unwinder::frames_in(pid_t thread, const Snapshot& snapshot) {
  Frames frames;
  unwind(thread, snapshot, /*has_registers=*/true, frames);
  return frames;
}

Frames Unwinder::frames_of(pid_t thread, bool may_stop) {
  Frames frames;
  if (const std::optional<SystemCall> call = system_call_of(process_, thread)) {
    Snapshot start;
    start.registers.rsp = call->stack;
    start.registers.rip = call->code;
    // Two registers are not enough where no callee has saved a frame pointer.
    if (unwind(thread, start, /*has_registers=*/false, frames)) return frames;
    may_stop &= std::ranges::contains(kRestartedCalls, call->number);
  }
  const std::optional<Snapshot> snapshot = may_stop ? take_snapshot(thread) : std::nullopt;
  return snapshot ? frames_in(thread, *snapshot) : frames;
}

std::string Unwinder::source_of(const Frame& frame) const {
  Dwfl_Line* line = ::dwfl_getsrc(dwfl_, frame.code - (frame.is_interrupted ? 0 : 1));
  int number = 0;
  const char* path = line == nullptr
                         ? nullptr
                         : ::dwfl_lineinfo(line, nullptr, &number, nullptr, nullptr, nullptr);
  return path == nullptr
             ? ""
             : fmt::format("{}:{}", std::filesystem::path(path).filename().string(), number);
}

std::optional<uint64_t> Unwinder::word_at(uint64_t address) const {
  uint64_t word = 0;
  const ssize_t count = ::pread(memory_.get(), &word, sizeof word, static_cast<off_t>(address));
  return count == sizeof word ? std::optional(word) : std::nullopt;
}

}  // namespace rankrun::worker::stacks
