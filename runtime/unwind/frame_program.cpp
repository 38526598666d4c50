#include "runtime/unwind/frame_program.h"

#include <bit>
#include <utility>

#include "runtime/machine/machine.h"

namespace memtrace::runtime::unwind {
namespace {

constexpr Place kUnknown{.from = From::unknown};

// DW_CFA_*. The last three hold an operand in their low six bits.
enum Instruction : std::uint8_t {
  kNop,
  kSetLoc,
  kAdvanceLoc1,
  kAdvanceLoc2,
  kAdvanceLoc4,
  kOffsetExtended,
  kRestoreExtended,
  kUndefined,
  kSameValue,
  kRegister,
  kRememberState,
  kRestoreState,
  kDefCfa,
  kDefCfaRegister,
  kDefCfaOffset,
  kDefCfaExpression,
  kExpression,
  kOffsetExtendedSf,
  kDefCfaSf,
  kDefCfaOffsetSf,
  kValOffset,
  kValOffsetSf,
  kValExpression,
  kNegateRaState = 0x2d,
  kArgsSize,
  kNegativeOffsetExtended,
  kAdvanceLoc = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0
};

// DW_OP_*
enum Operation : std::uint8_t {
  kDeref = 0x06,
  kConst1u = 0x08,
  kConst1s,
  kConst2u,
  kConst2s,
  kConst4u,
  kConst4s,
  kConstu = 0x10,
  kConsts,
  kAnd = 0x1a,
  kMinus = 0x1c,
  kPlus = 0x22,
  kPlusUconst,
  kShl,
  kGe = 0x2a,
  kLit0 = 0x30,
  kBreg0 = 0x70
};

From from_register(std::uint64_t number) {
  if (number == machine::kStackRegister) return From::stack;
  if (number == machine::kFrameRegister) return From::frame;
  return number == machine::kBaseRegister ? From::base : From::unknown;
}

Place place_at(From from, std::int64_t offset) {
  return std::in_range<std::int32_t>(offset) ? Place{.from = from, .offset = static_cast<std::int32_t>(offset)}
                                             : kUnknown;
}

std::optional<std::int64_t> take_constant(TableReader& reader, std::uint8_t operation) {
  if (operation >= kLit0 && operation < kLit0 + 32) return operation - kLit0;
  if (operation == kConst1u) return reader.take<std::uint8_t>();
  if (operation == kConst1s) return reader.take<std::int8_t>();
  if (operation == kConst2u) return reader.take<std::uint16_t>();
  if (operation == kConst2s) return reader.take<std::int16_t>();
  if (operation == kConst4u) return reader.take<std::uint32_t>();
  if (operation == kConst4s) return reader.take<std::int32_t>();
  if (operation == kConstu || operation == kPlusUconst) return static_cast<std::int32_t>(reader.take_unsigned());
  if (operation == kConsts) return static_cast<std::int32_t>(reader.take_signed());
  return std::nullopt;
}

// An expression of the shapes that compilers and assembly writers give to realigned frames and to signal frames.
struct Expression {
  Place place;
  bool loads = false;
  std::int64_t after_load = 0;

  void add(std::int64_t amount) {
    const Place moved = place_at(place.from, place.offset + (loads ? 0 : amount));
    place.from = moved.from;
    place.offset = moved.offset;
    after_load += loads ? amount : 0;
  }

  void mask(std::int64_t bits) {
    const auto unit = static_cast<std::uint64_t>(-bits);
    const bool fits =
        !loads && place.align_bits == 0 && std::has_single_bit(unit) && std::in_range<std::int16_t>(place.offset);
    place = {fits ? place.from : From::unknown, static_cast<std::uint8_t>(std::countr_zero(unit) % 64),
             static_cast<std::int16_t>(place.offset), 0};
  }
};

// The rest of what linkers write for x86-64's PLT: from some byte of each 16 on, a word has been pushed.
std::optional<std::int64_t> take_plt_term(TableReader& reader, std::uintptr_t address) {
  using Term = std::array<std::uint8_t, 8>;
  const auto term = reader.take<Term>();
  if (term != Term{0, kLit0 + 15, kAnd, term[3], kGe, kLit0 + 3, kShl, kPlus}) return std::nullopt;
  return kLit0 + address % 16 >= term[3] ? 8 : 0;
}

Expression take_expression(TableReader& reader, From start, std::uintptr_t address) {
  const std::uint64_t length = reader.take_unsigned();
  const std::uintptr_t end = reader.position() + length;
  Expression value{.place = {.from = start}};
  bool is_known = true;
  while (is_known && reader.position() < end && !reader.has_failed()) {
    const auto operation = reader.take<std::uint8_t>();
    if (operation == kBreg0 + machine::kInstructionRegister) {
      const auto pushed = take_plt_term(reader, address);
      value.add(pushed.value_or(0));
      is_known = pushed.has_value();
    } else if (operation >= kBreg0 && operation < kBreg0 + 32) {
      value = {.place = place_at(from_register(operation - kBreg0), reader.take_signed())};
    } else if (operation == kDeref) {
      is_known = !std::exchange(value.loads, true);
    } else if (const auto constant = take_constant(reader, operation)) {
      const std::uint8_t use = operation == kPlusUconst ? std::uint8_t{kPlus} : reader.take<std::uint8_t>();
      use == kAnd ? value.mask(*constant) : value.add(use == kMinus ? -*constant : *constant);
      is_known = use == kAnd || use == kMinus || use == kPlus;
    } else {
      is_known = false;
    }
  }
  reader.seek(end);
  return is_known && std::in_range<std::int16_t>(value.after_load) ? value : Expression{.place = kUnknown};
}

class Interpreter {
 public:
  Interpreter(const FrameProgram& program, TableReader& reader, std::uintptr_t address)
      : program_(program), reader_(reader), address_(address) {}

  FrameRule run() {
    run(program_.prologue);
    initial_ = rule_;
    run(program_.body);
    return rule_;
  }

 private:
  void run(PageLoan::Range instructions) {
    reader_.seek(instructions.start);
    while (reader_.position() < instructions.end && location_ <= address_ && !reader_.has_failed()) step();
  }

  Place& saved(FrameRule& rule, std::uint64_t number) {
    if (number == program_.return_register) return rule.return_address;
    if (number == machine::kFrameRegister) return rule.frame;
    return number == machine::kBaseRegister ? rule.base : ignored_;
  }

  void define_top(From from, std::int64_t offset) {
    rule_.top = place_at(from, offset);
    rule_.loads_top = false;
    rule_.after_load = 0;
  }

  std::int64_t in_data_units(std::uint64_t count) const {
    return static_cast<std::int64_t>(count * program_.data_unit);
  }

  void step() {
    const auto byte = reader_.take<std::uint8_t>();
    const std::uint8_t instruction = byte >= kAdvanceLoc ? byte & 0xc0 : byte;
    switch (instruction) {
      case kNop:
      case kNegateRaState:  // every return address is stripped of its signature
        return;
      case kArgsSize:
        return static_cast<void>(reader_.take_unsigned());
      case kSetLoc:
        location_ = reader_.take_pointer(program_.pointer_encoding);
        return;
      case kAdvanceLoc:
        return advance(byte & 0x3f);
      case kAdvanceLoc1:
        return advance(reader_.take<std::uint8_t>());
      case kAdvanceLoc2:
        return advance(reader_.take<std::uint16_t>());
      case kAdvanceLoc4:
        return advance(reader_.take<std::uint32_t>());
      case kRememberState:
        if (depth_ == remembered_.size()) return reader_.fail();
        remembered_[depth_++] = rule_;
        return;
      case kRestoreState:
        if (depth_ == 0) return reader_.fail();
        rule_ = remembered_[--depth_];
        return;
      case kDefCfa:
      case kDefCfaSf: {
        const From from = from_register(reader_.take_unsigned());
        return define_top(from, take_top_offset(instruction == kDefCfaSf));
      }
      case kDefCfaRegister:
        return define_top(from_register(reader_.take_unsigned()), rule_.top.offset);
      case kDefCfaOffset:
      case kDefCfaOffsetSf:
        return define_top(rule_.top.from, take_top_offset(instruction == kDefCfaOffsetSf));
      case kDefCfaExpression: {
        const Expression value = take_expression(reader_, From::unknown, address_);
        rule_.top = value.place;
        rule_.loads_top = value.loads;
        rule_.after_load = static_cast<std::int16_t>(value.after_load);
        return;
      }
      default: {
        const std::uint64_t number = byte >= kAdvanceLoc ? byte & 0x3f : reader_.take_unsigned();
        saved(rule_, number) = take_place(instruction, number);
      }
    }
  }

  void advance(std::uint64_t units) { location_ += units * program_.code_unit; }

  std::int64_t take_top_offset(bool is_factored) {
    return is_factored ? in_data_units(reader_.take_signed()) : static_cast<std::int64_t>(reader_.take_unsigned());
  }

  // Where an instruction says that a register is saved.
  Place take_place(std::uint8_t instruction, std::uint64_t number) {
    switch (instruction) {
      case kOffset:
      case kOffsetExtended:
        return place_at(From::top, in_data_units(reader_.take_unsigned()));
      case kOffsetExtendedSf:
        return place_at(From::top, in_data_units(reader_.take_signed()));
      case kNegativeOffsetExtended:
        return place_at(From::top, in_data_units(-reader_.take_unsigned()));
      case kRestore:
      case kRestoreExtended:
        return saved(initial_, number);
      case kSameValue:
        return {};
      case kExpression:
      case kValExpression: {
        const Expression value = take_expression(reader_, From::top, address_);
        return value.loads == (instruction == kValExpression) && value.after_load == 0 ? value.place : kUnknown;
      }
      case kRegister:
      case kValOffset:
      case kValOffsetSf:
        reader_.take_unsigned();
        return kUnknown;
      case kUndefined:
        return kUnknown;
      default:
        reader_.fail();
        return kUnknown;
    }
  }

  const FrameProgram& program_;
  TableReader& reader_;
  std::uintptr_t address_;
  std::uintptr_t location_ = program_.function;
  FrameRule rule_;
  FrameRule initial_;
  std::array<FrameRule, 8> remembered_;
  std::size_t depth_ = 0;
  Place ignored_;
};

FrameRule::Kind kind_of(const FrameRule& rule) {
  const auto is_plain = [](const Place& place) {
    return place.from == From::unchanged || (place.from == From::top && place.align_bits == 0);
  };
  const bool has_plain_top =
      (rule.top.from == From::stack || rule.top.from == From::frame) && rule.top.align_bits == 0 && !rule.loads_top;
  return has_plain_top && rule.return_address.from == From::top && is_plain(rule.return_address) &&
                 is_plain(rule.frame) && is_plain(rule.base)
             ? FrameRule::Kind::plain
             : FrameRule::Kind::intricate;
}

}  // namespace

FrameRule run_to(std::uintptr_t address, const FrameProgram& program, TableReader& reader) {
  FrameRule rule = Interpreter(program, reader, address).run();
  const auto is_given = [](const Place& place) { return place.from != From::unchanged && place.from != From::unknown; };
  const bool is_in_link = machine::kHasLinkRegister && rule.return_address.from == From::unchanged;
  if (reader.has_failed() || !is_given(rule.top) || !(is_given(rule.return_address) || is_in_link)) return {};
  rule.kind = program.is_signal_frame ? FrameRule::Kind::signal : kind_of(rule);
  return rule;
}

}  // namespace memtrace::runtime::unwind
