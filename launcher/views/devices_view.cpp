// Devices and their calls, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>

#include "launcher/views/json.h"
#include "launcher/views/phrases.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kDeviceRows = 16;
constexpr std::size_t kCopyRows = 8;
constexpr std::size_t kSitesOfDevice = 10;

// As the user wrote it, where that can be seen: cudaMemcpy, rather than the driver's call under it.
std::string call_name(const analysis::ReportedCall& reported) {
  const std::string_view via = reported.site.via ? reported.site.via->function : "";
  return text::printable(via.starts_with("cuda") ? via : reported.call->call);
}

std::string exact_size(Bytes bytes) {
  return bytes < 1024 ? text::format_size(bytes) : fmt::format("{} bytes", text::format_count(bytes));
}

std::string pointer_lines(const Report& report, const analysis::CallPointer& pointer, std::size_t frames) {
  const CallEnd& end = *pointer.end;
  const std::string start =
      fmt::format("    Its {}, {:#x},", text::printable(end.role), static_cast<std::uint64_t>(end.address));
  if (!pointer.block) return start + " lies in no known block.\n";
  const std::string block =
      fmt::format("{} block of {}", kMemoryKindNames[index_of(end.block_kind)], exact_size(*end.block_size));
  const std::string place = end.is_freed ? fmt::format("lies in a freed {}", block)
                            : pointer.overrun() > 0
                                ? fmt::format("runs {} past the end of a {}", exact_size(pointer.overrun()), block)
                                : fmt::format("lies at byte {} of a {}", text::format_count(end.offset), block);
  TextTable table("ll");
  add_call_path(table, analysis::name_stack(report.job, end.block_stack), *pointer.block, frames);
  return fmt::format("{} {}, from\n{}", start, place, table.render(6));
}

std::string call_lines(const Report& report, const analysis::ReportedCall& reported, std::size_t frames) {
  const std::string where = report.job.facts.size == 1 ? "" : " on " + text::ranks_phrase(reported.ranks);
  const std::string size = reported.call->extent == 0 ? "" : " of " + exact_size(reported.call->extent);
  std::string text = reported.call->is_pending
                         ? fmt::format("\n  {}{}{} has not returned for {}\n", call_name(reported), size, where,
                                       text::format_time(reported.age_s))
                         : fmt::format("\n  Bad copy{}: {}{}, {}\n", where, call_name(reported), size,
                                       reported.count == 1 ? "after " + text::format_time(reported.call->time_s)
                                                           : text::counted(reported.count, "time"));
  TextTable table("ll");
  add_call_path(table, analysis::name_stack(report.job, reported.call->stack), reported.site, frames);
  text += table.render(4);
  for (const analysis::CallPointer& pointer : reported.pointers) {
    if (reported.call->is_pending || pointer.end->is_freed || pointer.overrun() > 0)
      text += pointer_lines(report, pointer, frames);
  }
  return text;
}

std::string tenant_lines(const Report& report, const std::vector<const analysis::DeviceOverview*>& devices) {
  TextTable table("llrl");
  bool any_unknown = false;
  for (const analysis::DeviceOverview* device : devices) {
    any_unknown = any_unknown || (device->index && !device->has_counts);
    for (const analysis::Tenant& tenant : device->tenants) {
      if (!tenant.rank && (report.all || table.rows() < kDeviceRows))
        table.add({text::printable(device->host), text::printable(device->label()), size_phrase(tenant.counted_peak),
                   fmt::format("{} (pid {})", text::printable(tenant.command), tenant.pid)});
    }
  }
  return (any_unknown
              ? "  The driver's pids are those of another namespace, so its count for each process is unknown.\n"
              : "") +
         (table.rows() == 0 ? "" : "  Other processes on them, at their peaks\n" + table.render(4));
}

json::Json call_json(const Report& report, const analysis::ReportedCall& reported) {
  using namespace json;
  Json object{{"call", reported.call->call},
              {"ranks", reported.ranks},
              {"thread", reported.call->thread},
              {"time_s", reported.call->time_s}};
  reported.call->is_pending ? object["age_s"] = reported.age_s : object["count"] = reported.count;
  object.update(of_place(reported.site));
  object.erase("kind");
  object["stack"] = of_frames(analysis::name_stack(report.job, reported.call->stack).frames);
  Json& pointers = object["pointers"] = Json::array();
  for (const analysis::CallPointer& pointer : reported.pointers) {
    const CallEnd& end = *pointer.end;
    Json block;
    if (pointer.block) {
      block = of_place(*pointer.block);
      block.update({{"size", *end.block_size},
                    {"offset", end.offset},
                    {"freed", end.is_freed},
                    {"stack", of_frames(analysis::name_stack(report.job, end.block_stack).frames)}});
    }
    pointers.push_back({{"role", end.role},
                        {"address", fmt::format("{:#x}", static_cast<std::uint64_t>(end.address))},
                        {"bytes", end.extent},
                        {"overrun", pointer.block ? Json(pointer.overrun()) : Json()},
                        {"block", std::move(block)}});
  }
  return object;
}

}  // namespace

std::string device_fault_lines(const Report& report, std::size_t calls, std::size_t frames) {
  std::string text;
  for (const std::vector<analysis::ReportedCall>* list :
       {&report.device_calls.bad_copies, &report.device_calls.pending}) {
    for (std::size_t index = 0; index < std::min(list->size(), calls); ++index)
      text += call_lines(report, (*list)[index], frames);
    if (list->size() > calls) text += fmt::format("  `memtrace report --all` shows {} more.\n", list->size() - calls);
  }
  return text;
}

std::string devices_text(const Report& report) {
  std::vector<const analysis::DeviceOverview*> devices;
  devices.reserve(report.overview.devices.size());
  for (const analysis::DeviceOverview& device : report.overview.devices) devices.push_back(&device);
  if (devices.empty()) return "";
  const std::size_t left_out = report.all ? 0 : devices.size() - std::min(devices.size(), kDeviceRows);
  if (left_out > 0)
    std::ranges::stable_sort(devices, std::greater(), [](const analysis::DeviceOverview* each) {
      return std::max(each->peak.value_or(0), each->asked());
    });
  devices.resize(devices.size() - left_out);

  TextTable table("llllrrrrr");
  table.add({"host", "device", "name", "ranks", "job's calls", "unexplained", "all users", "total", "busy"});
  for (const analysis::DeviceOverview* device : devices) {
    const analysis::Reading* busy = report.load.find(device->host, gauge::kDeviceBusy, device->id);
    const bool is_used = !device->ranks.empty();
    table.add({text::printable(device->host),
               device->index ? fmt::format("{} {}", text::printable(device->driver), *device->index)
                             : text::printable(device->driver),
               text::printable(device->name, 32), text::printable(text::format_rank_list(device->ranks), 16),
               is_used ? text::format_size(device->asked()) : "", is_used ? size_phrase(device->unexplained()) : "",
               size_phrase(device->peak), size_phrase(device->total),
               busy == nullptr ? "unknown" : fmt::format("{:.0f}%", busy->gauge.mean)});
  }
  return "\nDevices (peaks; the driver counts the unexplained for the job, but no call asked for it)\n" +
         table.render(2) +
         (left_out > 0 ? fmt::format("  These are the fullest; --all shows {} more.\n", left_out) : "") +
         tenant_lines(report, devices);
}

std::string copies_text(const Report& report) {
  TextTable table("rrrllll");
  table.add({"bytes", "calls", "time", "direction", "ranks", "site"});
  for (const auto& [site, sum] : report.device_calls.copies) {
    if (!report.all && table.rows() > kCopyRows) break;
    std::string direction = text::printable(sum.direction);
    std::ranges::replace(direction, '_', ' ');
    table.add({text::format_size(sum.bytes), text::format_count(sum.count), text::format_time(sum.seconds), direction,
               text::printable(text::format_rank_list(site.ranks), 16), function_phrase(site.at),
               place_phrase(site.at)});
  }
  return table.rows() == 1
             ? ""
             : "\nDevice copies (summed over ranks; the time is that spent in the calls)\n" + table.render(2);
}

namespace json {

Json of_devices(const Report& report) {
  Json list = Json::array();
  for (const analysis::DeviceOverview& device : report.overview.devices) {
    Json processes = Json::array();
    for (const analysis::Tenant& tenant : device.tenants) {
      processes.push_back({{"pid", tenant.pid},
                           {"command", or_null(tenant.command)},
                           {"rank", or_null(tenant.rank)},
                           {"used", or_null(tenant.counted)},
                           {"peak", or_null(tenant.counted_peak)},
                           {"asked", tenant.rank ? Json(tenant.peak) : Json()}});
    }
    std::vector<analysis::Share> sites =
        analysis::sites_on_device(report.job, report.sites, device.ranks, device.id, &DeviceShare::peak);
    sites.resize(report.all ? sites.size() : std::min(sites.size(), kSitesOfDevice));
    Json shares = Json::array();
    for (const analysis::Share& share : sites) shares.push_back({{"site", share.site}, {"peak", share.bytes}});
    list.push_back({{"host", device.host},
                    {"id", device.id},
                    {"index", or_null(device.index)},
                    {"part", or_null(device.part)},
                    {"driver", device.driver},
                    {"name", or_null(device.name)},
                    {"ranks", device.ranks},
                    {"total", or_null(device.total)},
                    {"peak", or_null(device.peak)},
                    {"asked", device.asked()},
                    {"unexplained", or_null(device.unexplained())},
                    {"used", of_reading(report, report.load.find(device.host, gauge::kDeviceUsed, device.id))},
                    {"busy", of_reading(report, report.load.find(device.host, gauge::kDeviceBusy, device.id))},
                    {"processes", std::move(processes)},
                    {"sites", std::move(shares)}});
  }
  return list;
}

Json of_device_calls(const Report& report) {
  Json fields{{"copies", Json::array()}, {"bad_copies", Json::array()}, {"pending_calls", Json::array()}};
  for (const auto& [site, sum] : report.device_calls.copies) {
    Json& entry = fields["copies"].emplace_back(of_place(site));
    entry.erase("kind");
    entry.update({{"direction", sum.direction},
                  {"ranks", site.ranks},
                  {"count", sum.count},
                  {"bytes", sum.bytes},
                  {"seconds", sum.seconds}});
  }
  for (const analysis::ReportedCall& reported : report.device_calls.bad_copies)
    fields["bad_copies"].push_back(call_json(report, reported));
  for (const analysis::ReportedCall& reported : report.device_calls.pending)
    fields["pending_calls"].push_back(call_json(report, reported));
  return fields;
}

}  // namespace json
}  // namespace memtrace::cli
