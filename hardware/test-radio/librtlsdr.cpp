// A stand-in for librtlsdr, under the real SoapyRTLSDR module. See bus.hpp.
// Like version 0.6, it does not know the Blog V4.

#include "bus.hpp"

namespace {

constexpr uint32_t kTransfers = 15, kTransferBytes = 262144, kPacketBytes = 512;
constexpr int kR820T = 5, kR828D = 6;
constexpr int kGains[] = {0, 87, 197, 280, 402, 496};  // tenths of a dB; a few of the tuner's
constexpr int kNoDevices = -2, kNoSuchSerial = -3, kBusy = -6;

std::vector<Label> dongles() { return attached(".rtlsdr"); }
bool from_blog(const Label &label) { return label.product.rfind("Blog", 0) == 0; }

}  // namespace

extern "C" {

uint32_t rtlsdr_get_device_count() { return dongles().size(); }
const char *rtlsdr_get_device_name(uint32_t) { return "Generic RTL2832U OEM"; }

int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *product, char *serial) {
    const auto all = dongles();
    if (index >= all.size()) return kNoDevices;
    std::strcpy(maker, from_blog(all[index]) ? "RTLSDRBlog" : "Realtek");
    std::strcpy(product, all[index].product.c_str());
    std::strcpy(serial, all[index].serial.c_str());
    return 0;
}

int rtlsdr_get_index_by_serial(const char *serial) {
    const auto all = dongles();
    for (size_t i = 0; i < all.size(); i++)
        if (all[i].serial == serial) return i;
    return all.empty() ? kNoDevices : kNoSuchSerial;
}

int rtlsdr_open(Dongle **dongle, uint32_t index) {
    const auto all = dongles();
    if (index >= all.size()) return kNoDevices;
    return (*dongle = Dongle::open(all[index])) ? 0 : kBusy;
}

int rtlsdr_close(Dongle *dongle) { return delete dongle, 0; }

int rtlsdr_read_async(Dongle *dongle, void (*take)(uint8_t *, uint32_t, void *), void *context,
                      uint32_t transfers, uint32_t bytes) {
    if (!bytes || bytes % kPacketBytes) bytes = kTransferBytes;
    dongle->stream(bytes, transfers ? transfers : kTransfers, 127.4f,
                   [&](uint8_t *data) { take(data, bytes, context); });
    return 0;
}

int rtlsdr_reset_buffer(Dongle *dongle) { return dongle->stopping = false; }
int rtlsdr_cancel_async(Dongle *dongle) { return dongle->stopping = true, 0; }

int rtlsdr_get_tuner_type(Dongle *dongle) { return from_blog(dongle->label) ? kR828D : kR820T; }

int rtlsdr_get_tuner_gains(Dongle *, int *gains) {
    if (gains) std::copy(std::begin(kGains), std::end(kGains), gains);
    return std::size(kGains);
}

int rtlsdr_set_sample_rate(Dongle *dongle, uint32_t rate) { return dongle->rate = rate, 0; }
uint32_t rtlsdr_get_sample_rate(Dongle *dongle) { return dongle->rate; }
int rtlsdr_set_center_freq(Dongle *dongle, uint32_t hz) { return dongle->tune(dongle->center_hz = hz), 0; }
uint32_t rtlsdr_get_center_freq(Dongle *dongle) { return dongle->center_hz; }
int rtlsdr_set_freq_correction(Dongle *dongle, int ppm) { return dongle->ppm = ppm, 0; }
int rtlsdr_get_freq_correction(Dongle *dongle) { return dongle->ppm; }
int rtlsdr_set_tuner_gain(Dongle *dongle, int gain) { return dongle->gain = gain, 0; }
int rtlsdr_get_tuner_gain(Dongle *dongle) { return dongle->gain; }

int rtlsdr_set_agc_mode(Dongle *, int) { return 0; }
int rtlsdr_set_bias_tee(Dongle *, int) { return 0; }
int rtlsdr_set_direct_sampling(Dongle *, int) { return 0; }
int rtlsdr_set_offset_tuning(Dongle *, int) { return 0; }
int rtlsdr_set_testmode(Dongle *, int) { return 0; }
int rtlsdr_set_tuner_bandwidth(Dongle *, uint32_t) { return 0; }
int rtlsdr_set_tuner_gain_mode(Dongle *, int) { return 0; }
int rtlsdr_set_tuner_if_gain(Dongle *, int, int) { return 0; }
}
