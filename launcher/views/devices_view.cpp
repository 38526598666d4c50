// Devices and their calls, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>

#include "agent/profile/gauge_names.h"
#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"
#include "launcher/views/json.h"
#include "launcher/views/phrases.h"

namespace memtrace {
namespace {

constexpr std::size_t kDeviceRows = 16;
constexpr std::size_t kCopyRows = 8;
constexpr std::size_t kSitesOfDevice = 10;

// As the user wrote it, where that can be seen: cudaMemcpy, rather than the driver's call under it.
std::string call_name(const NotedCall& noted) {
  const std::string_view via = noted.site.via ? noted.site.via->function : "";
  return printable(via.starts_with("cuda") ? via : noted.call->call);
}

std::string exact_size(Bytes bytes) {
  return bytes < 1024 ? format_size(bytes) : fmt::format("{} bytes", format_count(bytes));
}

std::string pointer_lines(const Report& report, const CallPointer& pointer, std::size_t frames) {
  const CallEnd& end = *pointer.end;
  const std::string start =
      fmt::format("    Its {}, {:#x},", printable(end.role), static_cast<std::uint64_t>(end.address));
  if (!pointer.block) return start + " lies in no known block.\n";
  const std::string block =
      fmt::format("{} block of {}", kMemoryKindNames[index_of(end.block_kind)], exact_size(*end.block_size));
  const std::string place = end.is_freed ? fmt::format("lies in a freed {}", block)
                            : pointer.overrun() > 0
                                ? fmt::format("runs {} past the end of a {}", exact_size(pointer.overrun()), block)
                                : fmt::format("lies at byte {} of a {}", format_count(end.offset), block);
  TextTable table("ll");
  add_call_path(table, name_stack(report.job, end.block_stack), *pointer.block, frames);
  return fmt::format("{} {}, from\n{}", start, place, table.render(6));
}

std::string call_lines(const Report& report, const NotedCall& noted, std::size_t frames) {
  const std::string where = report.job.facts.size == 1 ? "" : " on " + ranks_phrase(noted.ranks);
  const std::string size = noted.call->extent == 0 ? "" : " of " + exact_size(noted.call->extent);
  std::string text =
      noted.call->is_pending
          ? fmt::format("\n  {}{}{} has not returned for {}\n", call_name(noted), size, where, format_time(noted.age_s))
          : fmt::format("\n  Bad copy{}: {}{}, {}\n", where, call_name(noted), size,
                        noted.count == 1 ? "after " + format_time(noted.call->time_s) : counted(noted.count, "time"));
  TextTable table("ll");
  add_call_path(table, name_stack(report.job, noted.call->stack), noted.site, frames);
  text += table.render(4);
  for (const CallPointer& pointer : noted.pointers) {
    if (noted.call->is_pending || pointer.end->is_freed || pointer.overrun() > 0)
      text += pointer_lines(report, pointer, frames);
  }
  return text;
}

std::string tenant_lines(const Report& report, const std::vector<const DeviceOverview*>& devices) {
  TextTable table("llrl");
  bool any_unknown = false;
  for (const DeviceOverview* device : devices) {
    any_unknown = any_unknown || (device->index && !device->has_counts);
    for (const Tenant& tenant : device->tenants) {
      if (!tenant.rank && (report.all || table.rows() < kDeviceRows))
        table.add({printable(device->host), printable(device->label()), size_phrase(tenant.counted_peak),
                   fmt::format("{} (pid {})", printable(tenant.command), tenant.pid)});
    }
  }
  return (any_unknown
              ? "  The driver's pids are those of another namespace, so its count for each process is unknown.\n"
              : "") +
         (table.rows() == 0 ? "" : "  Other processes on them, at their peaks\n" + table.render(4));
}

json::Json call_json(const Report& report, const NotedCall& noted) {
  using namespace json;
  Json object{{"call", noted.call->call},
              {"ranks", noted.ranks},
              {"thread", noted.call->thread},
              {"time_s", noted.call->time_s}};
  noted.call->is_pending ? object["age_s"] = noted.age_s : object["count"] = noted.count;
  object.update(of_place(noted.site));
  object.erase("kind");
  object["stack"] = of_frames(name_stack(report.job, noted.call->stack).frames);
  Json& pointers = object["pointers"] = Json::array();
  for (const CallPointer& pointer : noted.pointers) {
    const CallEnd& end = *pointer.end;
    Json block;
    if (pointer.block) {
      block = of_place(*pointer.block);
      block.update({{"size", *end.block_size},
                    {"offset", end.offset},
                    {"freed", end.is_freed},
                    {"stack", of_frames(name_stack(report.job, end.block_stack).frames)}});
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
  for (const std::vector<NotedCall>* list : {&report.device_calls.bad_copies, &report.device_calls.pending}) {
    for (std::size_t index = 0; index < std::min(list->size(), calls); ++index)
      text += call_lines(report, (*list)[index], frames);
    if (list->size() > calls) text += fmt::format("  `memtrace report --all` shows {} more.\n", list->size() - calls);
  }
  return text;
}

std::string devices_text(const Report& report) {
  std::vector<const DeviceOverview*> devices;
  devices.reserve(report.overview.devices.size());
  for (const DeviceOverview& device : report.overview.devices) devices.push_back(&device);
  if (devices.empty()) return "";
  const std::size_t left_out = report.all ? 0 : devices.size() - std::min(devices.size(), kDeviceRows);
  if (left_out > 0)
    std::ranges::stable_sort(devices, std::greater(), [](const DeviceOverview* each) {
      return std::max(each->peak.value_or(0), each->asked());
    });
  devices.resize(devices.size() - left_out);

  TextTable table("llllrrrrr");
  table.add({"host", "device", "name", "ranks", "job's calls", "unexplained", "all users", "total", "busy"});
  for (const DeviceOverview* device : devices) {
    const Reading* busy = report.load.find(device->host, gauge::kDeviceBusy, device->id);
    const bool is_used = !device->ranks.empty();
    table.add(
        {printable(device->host),
         device->index ? fmt::format("{} {}", printable(device->driver), *device->index) : printable(device->driver),
         printable(device->name, 32), printable(format_rank_list(device->ranks), 16),
         is_used ? format_size(device->asked()) : "", is_used ? size_phrase(device->unexplained()) : "",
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
    std::string direction = printable(sum.direction);
    std::ranges::replace(direction, '_', ' ');
    table.add({format_size(sum.bytes), format_count(sum.count), format_time(sum.seconds), direction,
               printable(format_rank_list(site.ranks), 16), function_phrase(site.at), place_phrase(site.at)});
  }
  return table.rows() == 1
             ? ""
             : "\nDevice copies (summed over ranks; the time is that spent in the calls)\n" + table.render(2);
}

namespace json {

Json of_devices(const Report& report) {
  Json list = Json::array();
  for (const DeviceOverview& device : report.overview.devices) {
    Json processes = Json::array();
    for (const Tenant& tenant : device.tenants) {
      processes.push_back({{"pid", tenant.pid},
                           {"command", or_null(tenant.command)},
                           {"rank", or_null(tenant.rank)},
                           {"used", or_null(tenant.counted)},
                           {"peak", or_null(tenant.counted_peak)},
                           {"asked", tenant.rank ? Json(tenant.peak) : Json()}});
    }
    std::vector<Share> sites = sites_on_device(report.job, report.sites, device.ranks, device.id, &DeviceShare::peak);
    sites.resize(report.all ? sites.size() : std::min(sites.size(), kSitesOfDevice));
    Json shares = Json::array();
    for (const Share& share : sites) shares.push_back({{"site", share.site}, {"peak", share.bytes}});
    list.push_back({{"host", device.host},
                    {"id", device.id},
                    {"index", or_null(device.index)},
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
  for (const NotedCall& noted : report.device_calls.bad_copies)
    fields["bad_copies"].push_back(call_json(report, noted));
  for (const NotedCall& noted : report.device_calls.pending)
    fields["pending_calls"].push_back(call_json(report, noted));
  return fields;
}

}  // namespace json
}  // namespace memtrace
