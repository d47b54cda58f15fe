"""The methods as docs/methods.md states them, one number at a time and with no code of the model.

Only the box, a method's coefficients and the objective come from outside.
"""

import math
import struct
from types import SimpleNamespace

import numpy as np

from spso import Uniform

F = np.float32
WORD = 2**32 - 1


def field(word, start, width):
    return word >> start & 2**width - 1


def below(word, start, width, limit):
    return field(word, start, width) * limit // 2**width


class Generator:
    def __init__(self, seed, number):
        self.s0, self.s1 = seed, 0x9E000000 | number
        for _ in range(8):
            self.last_s1 = self.s1
            self.s0 = self.s0 + self.s1 & WORD
            self.step()

    def step(self):
        mixed = self.s0 ^ self.s1
        self.s0 = (self.s0 << 26 | self.s0 >> 6) & WORD ^ mixed ^ mixed << 9 & WORD
        self.s1 = (mixed << 13 | mixed >> 19) & WORD

    def draw(self, variables):
        """The particle word and the coordinate words of one move."""
        word, words = self.last_s1, []
        for _ in range(variables):
            words.append(self.s0 + self.s1 & WORD)
            self.last_s1 = self.s1
            self.step()
        return word, words


def cut(number, bits):
    fraction, exponent = math.frexp(number)
    return math.ldexp(math.trunc(fraction * 2**bits), exponent - bits)


def order(value, violation, allowance=0):
    if not math.isfinite(value) or math.isnan(violation):
        return 2, 0
    return (1, violation) if violation > allowance else (0, value)


def ulps(score):
    [bits] = struct.unpack("i", struct.pack("f", score[1] + 0.0))
    return score[0] * 2**40 + (bits if bits >= 0 else -(bits & 2**31 - 1) - 1)


def finite_or_zero(number):
    return number if math.isfinite(number) else F(0)


class PlainSearch:
    """`objective(x)` gives a float32 value and a violation."""

    def __init__(
        self, objective, bounds, method, particles, swarms, seed, iterations, whole, constraint_tol
    ):
        self.whole, self.constraint_tol = whole or [False] * len(bounds), constraint_tol
        self.objective, self.bounds = objective, [(F(low), F(high)) for low, high in bounds]
        self.name, self.coefficients = method.name, dict(method.coefficients)
        self.axes, self.iterations = range(len(bounds)), iterations
        self.iteration = self.evaluations = self.restarts = 0
        self.best = None
        self.swarms = [SimpleNamespace(scatters=True, next_word=0) for _ in range(swarms)]
        for number, swarm in enumerate(self.swarms):
            swarm.particles = [
                SimpleNamespace(index=i, generator=Generator(seed, number * particles + i))
                for i in range(particles)
            ]

    def coefficient(self, key, particle, d=0):
        start = {"phi1": 24, "phi2": 16, "omega": 8, "chi": 0, "a": 8, "c": 16}[key]
        byte = field(particle.word if key in ("chi", "a", "c") else particle.words[d], start, 8)
        value = self.coefficients[key]
        if isinstance(value, Uniform):
            return F(value.low + (value.high - value.low) * (byte + 0.5) / 256)
        return F(value[byte % len(value)] if isinstance(value, tuple) else value)

    def clamp(self, y, d):
        low, high = self.bounds[d]
        return (high if y > high else y) if y >= low else low

    def of_width(self, fraction, d):
        low, high = self.bounds[d]
        return F(cut(cut(float(high - low), 16) * fraction, 24))

    def go(self, particle, base, v):
        offsets = [F((field(word, 0, 5) + 0.5) / 32) for word in particle.words]
        v = [np.floor(v[d] + offsets[d]) if self.whole[d] else v[d] for d in self.axes]
        y = [base[d] + v[d] for d in self.axes]
        particle.new_x = x = [self.clamp(y[d], d) for d in self.axes]
        particle.v = [v[d] if x[d] == y[d] else finite_or_zero(-v[d] / 2) for d in self.axes]

    def is_wide(self, d):
        low, high = self.bounds[d]
        return self.name == "hybrid" and max(-low, high) >= 2**17 and low < 2**9 and high > -(2**9)

    def afresh(self, particle, d, shrink, near_zero):
        """The base and the step of a coordinate that is placed at random."""
        low, fraction = self.bounds[d][0], field(particle.words[d], 16, 16) / 2 ** (16 + shrink)
        fraction *= fraction >= 2**-126
        if near_zero and low < 0:
            return F(0), self.of_width(particle.signs[d] * fraction, d)
        return low, self.of_width(fraction, d)

    def scatter(self, swarm, particle):
        places = []
        for d in self.axes:
            near_zero = self.is_wide(d) and particle.index % 4 > 0
            exponent = math.frexp(max(map(abs, self.bounds[d])))[1] - 1
            shrink = min(4 * ((exponent + 7) // 4 - field(particle.word, 16, 2)), 124)
            places.append(self.afresh(particle, d, shrink * near_zero, near_zero))
        self.go(particle, *zip(*places, strict=True))
        particle.v = [F(0) for _ in self.axes]

    def fly(self, swarm, particle, drive=None):
        x, p, v = particle.x, particle.p, []
        for d in self.axes:
            chi, phi1, phi2 = (
                self.coefficient(key, particle, d) for key in ("chi", "phi1", "phi2")
            )
            first = drive[d] if drive else self.coefficient("omega", particle, d) * particle.v[d]
            v.append(chi * (first + phi2 * (swarm.g[d] - x[d]) + phi1 * (p[d] - x[d])))
        self.go(particle, x, v)

    def descend(self, swarm, particle):
        if not particle.probed:
            return self.fly(swarm, particle)
        rise, a = particle.f_probe - particle.f, self.coefficient("a", particle)
        step = [-a * finite_or_zero(rise / particle.perturbation[d]) for d in self.axes]
        if self.name == "sp1":
            return self.fly(swarm, particle, step)
        return self.go(particle, particle.x, step)

    def probe(self, swarm, particle):
        best, heads = particle.index == swarm.owner, field(particle.word, 31, 1)
        particle.probed = {"sp1": True, "sp2": best, "sp3": heads, "sp4": heads or best}[self.name]
        if particle.probed:
            particle.perturbation = [
                (F(1) if whole else self.coefficient("c", particle)) * s
                for whole, s in zip(self.whole, particle.signs, strict=True)
            ]
            point = [self.clamp(particle.x[d] + particle.perturbation[d], d) for d in self.axes]
            particle.f_probe, _ = self.objective(point)
            self.evaluations += 1

    def choose_kind(self, swarm, particle):
        shares = (6, 12, 3, 5, 4, 1, 1) if len(self.axes) <= 6 else (15, 4, 0, 2, 5, 5, 1)
        kinds = np.repeat(["short", "swift", "greedy", "long", "lone", "flight", "leap"], shares)
        repeats = field(particle.word, 13, 3) < 6 and not swarm.scatters
        particle.kind = particle.habit if repeats else kinds[field(particle.word, 8, 5)]

    def hybrid(self, swarm, particle):
        if particle.index == swarm.owner:
            if swarm.reverses:
                particle.signs = [-s for s in particle.last_signs]
            step = [self.of_width(particle.signs[d] / 2**swarm.k, d) for d in self.axes]
            return self.go(particle, swarm.g, step)
        count, kind, p = len(swarm.particles), particle.kind, particle.p
        first = particle.index + below(swarm.word, 0, 16, count)
        second = first + 1 + below(swarm.word, 16, 16, count - 1)
        a, b = swarm.particles[first % count], swarm.particles[second % count]
        if b.improved and not a.improved:
            a, b = b, a
        chosen, q = below(particle.word, 20, 12, len(p)), 1 / 2 if len(p) <= 6 else 1 / 4
        factors = {"short": (0.5, 0.25, 0.5), "swift": (1, q, 0.5), "greedy": (0.5, 1, 0.5)}
        factors |= {"long": (0.5, 1, 1), "lone": (1, 1, 1), "leap": (0, 1, 0)}
        base, v = list(p), [F(0) for _ in self.axes]
        for d in [chosen] if kind == "lone" else self.axes:
            if kind != "flight":
                chi, w, pull, weight = 1, *factors[kind]
            elif field(particle.words[d], 6, 1):
                keys = "chi", "omega", "phi2", "phi1"
                chi, w, pull, weight = (self.coefficient(key, particle, d) for key in keys)
            else:
                continue
            momentum = w * particle.v[d] if particle.improved else 0
            v[d] = chi * (momentum + pull * (swarm.g[d] - p[d]) + weight * (a.p[d] - b.p[d]))
        if kind == "leap":
            shrink = 0 if self.whole[chosen] else field(particle.words[chosen], 8, 7)
            base[chosen], v[chosen] = self.afresh(particle, chosen, shrink, self.is_wide(chosen))
        self.go(particle, base, v)
        if kind == "leap":
            particle.v[chosen] = F(0)
        return None

    def steer(self, swarm, prober):
        """hybrid's probe size and restart."""
        if swarm.scatters:
            swarm.k, swarm.reverses = 1, False
        elif prober.improved:
            swarm.k, swarm.reverses = max(swarm.k - 1, 1), False
        elif swarm.reverses:
            swarm.k, swarm.reverses = swarm.k % 24 + 1, False
        else:
            swarm.reverses = True
        if swarm.scatters or not 0 <= ulps(swarm.milestone) - ulps(swarm.score) <= 16:
            swarm.milestone, swarm.gained_at = swarm.score, self.iteration
        restarts = self.iteration - swarm.gained_at == 48
        self.restarts += restarts
        return restarts

    def swim(self, swarm, particle):
        if particle.index < math.ceil(len(swarm.particles) / 2):
            elapsed = (256 * self.iteration // self.iterations + 0.5) / 256
            c1 = 2.0 ** round(math.log2(2 * math.exp(-((4 * elapsed) ** 2))))
            sizes = [field(word, 16, 16) / 2**16 * c1 / 2 for word in particle.words]
            y = [swarm.g[d] + self.of_width(particle.signs[d] * sizes[d], d) for d in self.axes]
        else:
            ahead, x = swarm.particles[particle.index - 1].x, particle.x
            y = [x[d] + (ahead[d] - x[d]) / 2 for d in self.axes]
        particle.new_x = [self.clamp(y[d], d) for d in self.axes]

    def cross(self):
        ranked = sorted(self.swarms, key=lambda swarm: swarm.score)
        elite = min(self.coefficients["k"], len(ranked) - 1)
        for swarm in ranked[elite:] if elite and len(self.axes) > 1 else ():
            donor = ranked[below(swarm.next_word, 0, 16, elite)]
            place = 1 + below(swarm.next_word, 16, 16, len(self.axes) - 1)
            swarm.g = swarm.g[:place] + donor.g[place:]

    def move(self, swarm):
        swarm.word, swarm.next_word = swarm.next_word, swarm.particles[0].generator.s0
        move = {"pso": self.fly, "hybrid": self.hybrid, "salp": self.swim}.get(
            self.name, self.descend
        )
        for particle in swarm.particles:
            particle.word, particle.words = particle.generator.draw(len(self.axes))
            drawn = [-1 if field(word, 7, 1) else 1 for word in particle.words]
            particle.last_signs, particle.signs = getattr(particle, "signs", None), drawn
            if self.name == "hybrid":
                self.choose_kind(swarm, particle)
            (self.scatter if swarm.scatters else move)(swarm, particle)

    def judge(self, swarm):
        relaxes = self.constraint_tol and self.name != "salp"
        if swarm.scatters:
            swarm.owner, swarm.score, swarm.allowance = 0, (3, 0), F(0)
        prober = swarm.particles[swarm.owner]
        for particle in swarm.particles:
            particle.x = particle.new_x
            if self.name.startswith("sp"):
                self.probe(swarm, particle)
        if relaxes:
            swarm.score = 3, 0
        for particle in swarm.particles:
            particle.f, particle.violation = self.objective(particle.x)
            self.evaluations += 1
            new = particle.f, particle.violation
            particle.improved = (
                swarm.scatters
                or self.name == "salp"
                or order(*new, swarm.allowance) < order(*particle.kept, swarm.allowance)
            )
            if particle.improved:
                particle.p, particle.kept = particle.x, new
                particle.habit = getattr(particle, "kind", None)
            if (score := order(*particle.kept, swarm.allowance)) < swarm.score:
                swarm.g, swarm.score, swarm.owner = particle.p, score, particle.index
        owner = swarm.particles[swarm.owner]
        if self.best is None or order(*owner.kept) < self.best.score:
            self.best = SimpleNamespace(x=owner.p, f=owner.kept[0], score=order(*owner.kept))
        if relaxes:
            self.tighten(swarm)
        swarm.scatters = self.name == "hybrid" and self.steer(swarm, prober)

    def tighten(self, swarm):
        if swarm.scatters:
            swarm.lenient = not getattr(swarm, "lenient", False)
            swarm.allowance = F(swarm.particles[-1].violation if swarm.lenient else 0)
            return
        whole_run = 2 ** max(math.floor(math.log2(self.iterations)), 3)
        halving = min(2 * len(self.axes), 16, whole_run / 32)  # in iterations
        bits = max(int(swarm.allowance.view(np.int32)) - int(2**23 / halving), 0)
        shrunk = np.int32(bits).view(F)
        swarm.allowance = shrunk if shrunk >= F(self.constraint_tol / 4) else F(0)

    @np.errstate(all="ignore")
    def step(self):
        for swarm in self.swarms:
            self.move(swarm)
            self.judge(swarm)
        self.iteration += 1
        if self.name == "salp" and self.iteration % self.coefficients["cni"] == 0:
            self.cross()

    def state(self, name):
        """`x`, `v`, `f` or `p` by swarm and particle, or `g` by swarm."""
        if name == "g":
            return [swarm.g for swarm in self.swarms]
        return [[getattr(particle, name) for particle in swarm.particles] for swarm in self.swarms]
