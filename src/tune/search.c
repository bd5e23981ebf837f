// Which recipes are tried: each rewrite alone, then together, then the neighbours of the best. With --relax, one
// setting after another of a relaxed recipe is varied before that.
#include "tuner.h"

#include "base/clock.h"
#include "base/terminal.h"

#include <math.h>
#include <string.h>

// The likeliest first, in case the budget ends.
static const uint32_t CHAIN_COUNTS[] = {16, 32, 8, 64, 4, 2, 1};
// Further numbers of chains to try, in quarters of the best number.
static const uint32_t NEIGHBOURS[] = {8, 6, 3};

// The settings that --relax varies, again with the likeliest first.
static const struct {
    Rewrite rewrite;
    uint32_t use;
} RELAXED_SETTINGS[] = {
    {REWRITE_SCRATCH, SCRATCH_ALL},
    {REWRITE_SCRATCH, SCRATCH_NEEDED},
    {REWRITE_CHAINS, 4},
    {REWRITE_CHAINS, 8},
    {REWRITE_ORDER, 1},
    {REWRITE_SCRATCH, SCRATCH_SMALL},
    {REWRITE_SCRATCH, SCRATCH_NONE},
    {REWRITE_CHAINS, 3},
    {REWRITE_PRIORITIES, 0},
    {REWRITE_CHAINS, 6},
    {REWRITE_JOINS, 3},
    {REWRITE_CHAINS, 2},
    {REWRITE_CHAINS, 0},
    {REWRITE_MEMSETS, 0},
    {REWRITE_ENDS, 0},
    {REWRITE_ORDER, 0},
    {REWRITE_PRIORITIES, 1},
};

// About how many trials there are, without and with --relax.
enum { PLAIN_STEPS = 30, RELAXED_STEPS = 3 * G_N_ELEMENTS(RELAXED_SETTINGS) + PLAIN_STEPS };

static const double MOST_TRIAL_US = 500e3;
static const double MOST_CONFIRMATION_US = 1.5e6;
// A trial ends early once its speedup is known this well.
static const double TARGET_UNCERTAINTY = 0.003;
// The longest that a candidate is taken to need for its instantiation, as a multiple of the original's time.
static const double SLOWEST_INSTANTIATION = 4;

typedef struct {
    Tuner *tuner;
    GArray *recipes; // one for each trial
    Recipe best;
    uint32_t best_chains; // of the best recipe that has any
    double best_chains_speedup;
    double longest_trial_us; // without its instantiation
    uint32_t step;
    bool has_failed;
} RecipeSearch;

static double share_of_budget(const Tuner *tuner, double share, double most_us) {
    return tuner->options->budget_us ? MIN(share * tuner->options->budget_us, most_us) : most_us;
}

double confirmation_us(const Tuner *tuner) {
    return share_of_budget(tuner, 0.1, MOST_CONFIRMATION_US);
}

static uint32_t step_count(const Tuner *tuner) {
    return tuner->basis.values ? RELAXED_STEPS : PLAIN_STEPS;
}

// The confirmation takes as long as a trial, and more to start the original again and to observe the winner. Folding
// makes instantiation fast.
static bool can_afford_trial(const RecipeSearch *search, bool is_folded) {
    const Tuner *tuner = search->tuner;
    const double instantiating = tuner->tuning->instantiate_us * (is_folded ? 1 : 1 + SLOWEST_INSTANTIATION);
    const double needed =
        2 * search->longest_trial_us + instantiating + confirmation_us(tuner) + tuner->tuning->relaxing.observe_us;
    const bool can = !search->recipes->len || !tuner->options->budget_us ||
                     monotonic_us() - tuner->start_us + needed < tuner->options->budget_us;
    tuner->tuning->is_cut_short |= !can;
    return can;
}

static const TuneTrial *find_trial(const RecipeSearch *search, Recipe recipe) {
    for (uint32_t i = 0; i < search->recipes->len; i++)
        if (memcmp(&g_array_index(search->recipes, Recipe, i), &recipe, sizeof recipe) == 0)
            return search->tuner->tuning->trials->pdata[i];
    return NULL;
}

static bool is_timed(const TuneTrial *trial) {
    return trial && (trial->verdict == TUNE_FASTER || trial->verdict == TUNE_SAME || trial->verdict == TUNE_SLOWER);
}

static void rank(RecipeSearch *search, Recipe recipe, const TuneTrial *trial) {
    if (recipe.use[REWRITE_CHAINS] && is_timed(trial) && trial->timing.speedup.median > search->best_chains_speedup) {
        search->best_chains = recipe.use[REWRITE_CHAINS];
        search->best_chains_speedup = trial->timing.speedup.median;
    }
    if (search->tuner->leader == trial)
        search->best = recipe;
}

// NULL if it changes nothing, or there is no time for it.
static const TuneTrial *try_recipe(RecipeSearch *search, Recipe recipe) {
    Tuner *tuner = search->tuner;
    progress_enter(MIN(search->step, step_count(tuner) - 1), step_count(tuner));
    search->step++;
    if (search->has_failed || (tuner->tuning->is_cut_short && !can_afford_trial(search, true)))
        return NULL;
    const double start = monotonic_us();
    const Candidate candidate = candidate_new(tuner, recipe);
    const TuneTrial *earlier = find_trial(search, candidate.recipe);
    if (earlier || recipe_is_empty(candidate.recipe))
        return earlier;
    if (!can_afford_trial(search, candidate.recipe.use[REWRITE_CHAINS]))
        return NULL;
    TuneTrial *trial = candidate_record(tuner, &candidate);
    g_ptr_array_add(tuner->tuning->trials, trial);
    g_array_append_val(search->recipes, candidate.recipe);
    const TimingLimits limits = {share_of_budget(tuner, 1.0 / step_count(tuner), MOST_TRIAL_US), TARGET_UNCERTAINTY};
    search->has_failed = !candidate_try(tuner, &candidate, limits, trial);
    rank(search, candidate.recipe, trial);
    search->longest_trial_us = fmax(search->longest_trial_us, monotonic_us() - start - trial->instantiate_us);
    return trial;
}

static Recipe with(Recipe recipe, Rewrite rewrite, uint32_t use) {
    recipe.use[rewrite] = use;
    return recipe;
}

// Returns a recipe of the rewrites that are applied before folding and were no slower. It has REWRITE_CHILDREN even if
// that was slower, since no chain can pass through a child graph.
static Recipe try_each_alone(RecipeSearch *search) {
    const Recipe none = {0};
    Recipe harmless = {0};
    try_recipe(search, with(none, REWRITE_CHAINS, CHAIN_COUNTS[0]));
    for (Rewrite rewrite = 0; rewrite < REWRITE_COUNT; rewrite++) {
        const TuneTrial *trial = rewrite == REWRITE_CHAINS || rewrite_needs_values(rewrite)
                                     ? NULL
                                     : try_recipe(search, with(none, rewrite, 1));
        harmless.use[rewrite] = rewrite < REWRITE_CHAINS && is_timed(trial) &&
                                (trial->verdict != TUNE_SLOWER || rewrite == REWRITE_CHILDREN);
    }
    for (size_t i = 1; i < G_N_ELEMENTS(CHAIN_COUNTS); i++)
        try_recipe(search, with(none, REWRITE_CHAINS, CHAIN_COUNTS[i]));
    return harmless;
}

static void try_together(RecipeSearch *search, Recipe harmless) {
    for (size_t i = 0; i < G_N_ELEMENTS(CHAIN_COUNTS); i++)
        try_recipe(search, with(harmless, REWRITE_CHAINS, CHAIN_COUNTS[i]));
    try_recipe(search, harmless);
    try_recipe(search, with(harmless, REWRITE_ENDS, 1));
}

static void try_neighbours(RecipeSearch *search) {
    for (Rewrite rewrite = REWRITE_COUNT; rewrite-- > 0;) {
        const uint32_t use = rewrite == REWRITE_CHAINS ? search->best_chains : 1;
        if (!rewrite_needs_values(rewrite))
            try_recipe(search, with(search->best, rewrite, search->best.use[rewrite] ? 0 : use));
    }
    const Recipe centre = search->best;
    for (size_t i = 0; i < G_N_ELEMENTS(NEIGHBOURS); i++)
        try_recipe(search, with(centre, REWRITE_CHAINS, centre.use[REWRITE_CHAINS] * NEIGHBOURS[i] / 4));
}

// It starts from all rewrites that seldom do harm. A setting that has lost may win after another has, so
// all are tried again for as long as the lead changes.
static void try_relaxed(RecipeSearch *search) {
    const Recipe start = {{[REWRITE_CHILDREN] = 1,
                           [REWRITE_EMPTIES] = 1,
                           [REWRITE_SCRATCH] = SCRATCH_ALL,
                           [REWRITE_RELAX] = 1,
                           [REWRITE_MEMSETS] = 1,
                           [REWRITE_PRIORITIES] = 1,
                           [REWRITE_ENDS] = 1}};
    const TuneTrial *leader;
    do {
        leader = search->tuner->leader;
        for (size_t i = 0; i < G_N_ELEMENTS(RELAXED_SETTINGS); i++) {
            Recipe recipe = with(search->tuner->leader ? search->best : start, RELAXED_SETTINGS[i].rewrite,
                                 RELAXED_SETTINGS[i].use);
            recipe.use[REWRITE_RELAX] = 1;
            if (recipe.use[REWRITE_JOINS] && !recipe.use[REWRITE_CHAINS])
                recipe.use[REWRITE_CHAINS] = CHAIN_COUNTS[0];
            try_recipe(search, recipe);
        }
    } while (search->tuner->leader != leader);
}

bool search_recipes(Tuner *tuner, Recipe *best) {
    g_autoptr(GArray) recipes = g_array_new(false, false, sizeof(Recipe));
    RecipeSearch search = {tuner, recipes};
    if (tuner->basis.values)
        try_relaxed(&search);
    try_together(&search, try_each_alone(&search));
    try_neighbours(&search);
    progress_enter(0, 0);
    *best = search.best;
    return !search.has_failed;
}
