// A stand-in for libhackrf, under the real SoapyHackRF module. See bus.hpp.
// A serial is 32 hexadecimal digits.

#include "bus.hpp"

namespace {

constexpr int kTransfers = 4, kTransferBytes = 262144;
constexpr int kNotFound = -5, kBusy = -6, kStreaming = 1, kStopped = -1003;
constexpr uint8_t kHackRfOne = 2;

// These are laid out as the module expects them.
struct List {
    void *unused[3];
    int count;
};

struct Transfer {
    Dongle *dongle;
    uint8_t *data;
    int size, filled;
    void *context, *unused;
};

struct Identity {
    uint32_t part[2], serial[4];
};

std::vector<Label> dongles() { return attached(".hackrf"); }

}  // namespace

extern "C" {

List *hackrf_device_list() { return new List{{}, static_cast<int>(dongles().size())}; }
void hackrf_device_list_free(List *list) { delete list; }

int hackrf_device_list_open(List *, int index, Dongle **dongle) {
    const auto all = dongles();
    if (index >= static_cast<int>(all.size())) return kNotFound;
    return (*dongle = Dongle::open(all[index])) ? 0 : kBusy;
}

int hackrf_open_by_serial(const char *serial, Dongle **dongle) {
    for (const Label &label : dongles())
        if (label.serial == serial) return (*dongle = Dongle::open(label)) ? 0 : kBusy;
    return kNotFound;
}

int hackrf_board_partid_serialno_read(Dongle *dongle, Identity *identity) {
    *identity = {};
    for (int i = 0; i < 4; i++) identity->serial[i] = std::stoul(dongle->label.serial.substr(8 * i, 8), nullptr, 16);
    return 0;
}

int hackrf_set_amp_enable(Dongle *dongle, uint8_t on) {
    std::ofstream(dongle->label.beside(".amp")) << (on ? "on" : "off");
    return 0;
}

int hackrf_start_rx(Dongle *dongle, int (*take)(Transfer *), void *context) {
    dongle->stopping = false;
    dongle->thread = std::thread([=] {
        dongle->stream(kTransferBytes, kTransfers, 0, [=](uint8_t *data) {
            Transfer transfer{dongle, data, kTransferBytes, kTransferBytes, context, nullptr};
            take(&transfer);
        });
    });
    return 0;
}

int hackrf_stop_rx(Dongle *dongle) {
    dongle->stopping = true;
    if (!dongle->thread.joinable()) return 0;
    dongle->thread.join();
    return hackrf_set_amp_enable(dongle, false);
}

int hackrf_is_streaming(Dongle *dongle) { return dongle->thread.joinable() ? kStreaming : kStopped; }
int hackrf_close(Dongle *dongle) { return hackrf_stop_rx(dongle), delete dongle, 0; }
int hackrf_set_sample_rate(Dongle *dongle, double rate) { return dongle->rate = rate, 0; }

int hackrf_board_id_read(Dongle *, uint8_t *id) { return *id = kHackRfOne, 0; }
const char *hackrf_board_id_name(int) { return "HackRF One"; }
const char *hackrf_error_name(int) { return "an error of the stand-in"; }
int hackrf_version_string_read(Dongle *, char *text, uint8_t) { return std::strcpy(text, "stand-in"), 0; }
int hackrf_si5351c_read(Dongle *, uint16_t, uint16_t *value) { return *value = 0, 0; }
uint32_t hackrf_compute_baseband_filter_bw(uint32_t hz) { return hz; }
uint32_t hackrf_compute_baseband_filter_bw_round_down_lt(uint32_t hz) { return hz / 8 * 7; }

int hackrf_init() { return 0; }
int hackrf_exit() { return 0; }
int hackrf_set_antenna_enable(Dongle *, uint8_t) { return 0; }
int hackrf_set_baseband_filter_bandwidth(Dongle *, uint32_t) { return 0; }
int hackrf_set_freq(Dongle *dongle, uint64_t hz) { return dongle->tune(hz), 0; }
int hackrf_set_lna_gain(Dongle *, uint32_t) { return 0; }
int hackrf_set_vga_gain(Dongle *, uint32_t) { return 0; }
int hackrf_set_txvga_gain(Dongle *, uint32_t) { return 0; }
int hackrf_start_tx(Dongle *, void *, void *) { return kNotFound; }
int hackrf_stop_tx(Dongle *) { return 0; }
}
