// A SoapySDR driver for what the RTL-SDR's and HackRF's cannot be made to do: keep UTC, report an
// overflow on cue, or fail to start. It plays a file of cf32 samples in real time,
// over and over, so that sample n of the file is on the air n / rate seconds after 1970.
//
// driver=semtest,file=PATH[,faults=PATH][,drift=PPM][,utc=SECONDS]
//   faults  a file whose first word is read as it plays: overflow (once), stall, vanish, unstartable or hang
//   drift   how fast its sample clock runs
//   utc     stamp samples with the true time; the argument is how far the host's clock is ahead of that

#include <SoapySDR/Device.hpp>
#include <SoapySDR/Formats.hpp>
#include <SoapySDR/Registry.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <complex>
#include <fstream>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

using Sample = std::complex<float>;
using SoapySDR::Kwargs;

constexpr size_t kBlock = 8192;
constexpr double kBufferSeconds = 0.5;
constexpr double kUnityGainDb = 20;

std::string option(const Kwargs &args, const std::string &key, const std::string &otherwise = "") {
    return args.count(key) ? args.at(key) : otherwise;
}

std::string fault(const std::string &path) {
    std::string word;
    std::ifstream(path) >> word;
    return word;
}

long double now() {
    return std::chrono::duration<long double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void wait(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

class Radio : public SoapySDR::Device {
public:
    explicit Radio(const Kwargs &args)
        : faults_(option(args, "faults")),
          speed_(1 + std::stod(option(args, "drift", "0")) * 1e-6),
          ahead_(std::stod(option(args, "utc", "0"))),
          utc_(args.count("utc")) {
        std::ifstream file(option(args, "file"), std::ios::binary | std::ios::ate);
        if (!file) throw std::runtime_error("semtest: cannot read its file");
        air_.resize(file.tellg() / sizeof(Sample));
        file.seekg(0).read(reinterpret_cast<char *>(air_.data()), air_.size() * sizeof(Sample));
    }

    size_t getNumChannels(int direction) const override { return direction == SOAPY_SDR_RX; }
    std::vector<std::string> listAntennas(int, size_t) const override { return {"RX", "AUX"}; }
    bool hasHardwareTime(const std::string &) const override { return true; }

    SoapySDR::RangeList getSampleRateRange(int, size_t) const override { return {{100e3, 20e6}}; }
    void setSampleRate(int, size_t, double rate) override { rate_ = rate; }
    double getSampleRate(int, size_t) const override { return rate_; }

    // Like some real tuners, it has a gap that it does not admit to.
    SoapySDR::RangeList getFrequencyRange(int, size_t) const override { return {{24e6, 1.7e9}}; }
    void setFrequency(int, size_t, double hz, const Kwargs &) override { hz_ = hz > 1.1e9 && hz < 1.2e9 ? hz_ : hz; }
    double getFrequency(int, size_t) const override { return hz_; }

    bool hasGainMode(int, size_t) const override { return true; }
    void setGainMode(int, size_t, bool automatic) override { automatic_ = automatic; }
    std::vector<std::string> listGains(int, size_t) const override { return {"TUNER"}; }
    SoapySDR::Range getGainRange(int, size_t, const std::string &) const override { return {0, 120}; }
    void setGain(int, size_t, const std::string &, double db) override { gain_db_ = db; }
    double getGain(int, size_t, const std::string &) const override { return gain_db_; }

    std::vector<std::string> getStreamFormats(int, size_t) const override { return {SOAPY_SDR_CF32}; }
    size_t getStreamMTU(SoapySDR::Stream *) const override { return kBlock; }
    void closeStream(SoapySDR::Stream *) override {}
    int deactivateStream(SoapySDR::Stream *, int, long long) override { return 0; }

    SoapySDR::Stream *setupStream(int, const std::string &, const std::vector<size_t> &, const Kwargs &) override {
        if (automatic_) throw std::runtime_error("semtest: automatic gain was left on");
        if (fault(faults_) == "unstartable") throw std::runtime_error("semtest: cannot start");
        if (fault(faults_) == "hang") wait(3600);
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }

    int activateStream(SoapySDR::Stream *, int, long long, size_t) override {
        restart();
        return 0;
    }

    int readStream(SoapySDR::Stream *, void *const *buffers, size_t most, int &flags, long long &time_ns,
                   long timeout_us) override {
        const std::string trouble = fault(faults_);
        dead_ = dead_ || trouble == "stall" || trouble == "vanish";  // until it is opened again
        if (dead_) {
            wait(timeout_us * 1e-6);
            return SOAPY_SDR_TIMEOUT;
        }
        const size_t count = std::min(most, kBlock);
        const double early = at(played_ + count) + ahead_ - now();
        if (trouble == "overflow" || early < -kBufferSeconds) {
            if (trouble == "overflow") std::ofstream{faults_};
            wait(0.137);
            restart();
            return SOAPY_SDR_OVERFLOW;
        }
        wait(early);
        const float gain = std::pow(10, (gain_db_ - kUnityGainDb) / 20);
        const auto first = static_cast<size_t>(std::llround(at(played_) * rate_));
        auto *out = static_cast<Sample *>(buffers[0]);
        for (size_t n = 0, i = first % air_.size(); n < count; n++, i = i + 1 < air_.size() ? i + 1 : 0)
            out[n] = {std::clamp(air_[i].real() * gain, -1.f, 1.f), std::clamp(air_[i].imag() * gain, -1.f, 1.f)};
        flags = SOAPY_SDR_HAS_TIME;
        time_ns = std::llround((at(played_) - (utc_ ? 0 : start_)) * 1e9L);
        played_ += count;
        return count;
    }

private:
    void restart() {
        start_ = std::floor((now() - ahead_) * rate_) / rate_;
        played_ = 0;
    }

    long double at(size_t sample) const { return start_ + sample / (rate_ * static_cast<long double>(speed_)); }

    const std::string faults_;
    const double speed_, ahead_;
    const bool utc_;
    std::vector<Sample> air_;
    double rate_ = 1e6, hz_ = 100e6, gain_db_ = 0;
    bool automatic_ = true, dead_ = false;
    long double start_ = 0;
    size_t played_ = 0;
};

SoapySDR::KwargsList find(const Kwargs &args) {
    if (option(args, "driver") != "semtest" || fault(option(args, "faults")) == "vanish") return {};
    return {args};
}

SoapySDR::Device *make(const Kwargs &args) { return new Radio(args); }

const SoapySDR::Registry registry("semtest", find, make, SOAPY_SDR_ABI_VERSION);

}  // namespace
