#include "worker/runtime/shared_library.h"

#include <elf.h>

#include <bit>
#include <cstdint>

#include "common/base/error.h"

namespace rankrun::worker::runtime {
namespace {

#ifdef __aarch64__
constexpr uint16_t kThisMachine = EM_AARCH64;
#else
constexpr uint16_t kThisMachine = EM_X86_64;
#endif

std::string machine_name(uint16_t machine) {
  switch (machine) {
    case EM_X86_64:
      return "x86-64";
    case EM_AARCH64:
      return "AArch64";
    case EM_386:
      return "32-bit x86";
    case EM_ARM:
      return "32-bit Arm";
    default:
      return fmt::format("ELF machine {}", machine);
  }
}

std::string_view slice(std::string_view file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) {
    throw Error(Reason::BadModule, "the shared library is truncated or damaged: it has {} bytes",
                file.size());
  }
  return file.substr(offset, size);
}

template <typename Entry>
std::vector<Entry> table(std::string_view file, uint64_t offset, uint64_t count) {
  const std::string_view bytes = slice(file, offset, count * sizeof(Entry));
  std::vector<Entry> entries(count);
  bytes.copy(reinterpret_cast<char*>(entries.data()), bytes.size());
  return entries;
}

void check_machine(const Elf64_Ehdr& header, std::string_view noun) {
  const bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const uint16_t machine = big_endian ? std::byteswap(header.e_machine) : header.e_machine;
  if (machine != kThisMachine) {
    throw Error(Reason::BadModule, "the {} is built for {}, but this machine is {}", noun,
                machine_name(machine), machine_name(kThisMachine));
  }
}

Elf64_Ehdr read_header(std::string_view file) {
  if (!file.starts_with(ELFMAG)) {
    throw Error(Reason::BadModule, "not a Linux shared library: the file {}",
                file.empty() ? "is empty" : "has no ELF header");
  }
  const auto header = table<Elf64_Ehdr>(file, 0, 1).front();
  check_machine(header, "library");
  if (header.e_type != ET_DYN) {
    throw Error(Reason::BadModule,
                "not a shared library, but an object file or a program; link it with -shared");
  }
  return header;
}

std::vector<std::string> dynamic_symbols(std::string_view file, bool defined) {
  const Elf64_Ehdr header = read_header(file);
  for (const auto& segment : table<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
    slice(file, segment.p_offset, segment.p_filesz);
  }

  std::vector<std::string> names;
  const auto sections = table<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM || section.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[section.sh_link];
    const std::string_view text = slice(file, strings.sh_offset, strings.sh_size);
    const uint64_t count = section.sh_size / sizeof(Elf64_Sym);
    for (const auto& symbol : table<Elf64_Sym>(file, section.sh_offset, count)) {
      if ((symbol.st_shndx != SHN_UNDEF) != defined || symbol.st_name >= text.size()) continue;
      const std::string_view rest = text.substr(symbol.st_name);
      names.emplace_back(rest.substr(0, rest.find('\0')));
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> exported_symbols(std::string_view file) {
  return dynamic_symbols(file, /*defined=*/true);
}

std::vector<std::string> imported_symbols(std::string_view file) {
  return dynamic_symbols(file, /*defined=*/false);
}

void check_object_file(std::string_view start) {
  if (start.size() < sizeof(Elf64_Ehdr) || !start.starts_with(ELFMAG)) {
    throw Error(Reason::BadModule, "not a Linux object file: it has no ELF header");
  }
  check_machine(table<Elf64_Ehdr>(start, 0, 1).front(), "object file");
}

}  // namespace rankrun::worker::runtime
