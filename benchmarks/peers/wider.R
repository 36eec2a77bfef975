# The wider models in brms, by cmdstanr: Rscript wider.R JOB DATA SEED DRAWS RESULT
# The compiled model is kept beside the other sides' caches.
arguments <- commandArgs(trailingOnly = TRUE)
job <- arguments[1]
table <- read.csv(arguments[2])
draws <- as.integer(arguments[4])
dir.create(kept <- Sys.getenv("PLAINBAYES_CACHE"), showWarnings = FALSE, recursive = TRUE)
options(cmdstanr_write_stan_file_dir = kept)
suppressPackageStartupMessages(library(brms))

five <- "x0 + x1 + x2 + x3 + x4"
formula <- function(text, ...) bf(as.formula(sub("FIVE", five, text)), ...)
neighbours <- function(times) {
  matrix(1 * (abs(outer(times, times, "-")) == 1), length(times), dimnames = list(times, times))
}
model <- switch(job,
  ordinal = list(formula("rating ~ FIVE + x5 + x6"), family = cumulative()),
  categorical = list(formula("choice ~ FIVE"), family = categorical()),
  inflated = list(formula("count ~ FIVE", zi ~ x5 + x6), family = zero_inflated_negbinomial()),
  weibull = list(formula("time | cens(1 - event) ~ FIVE"), family = weibull()),
  gamma = list(formula("amount ~ x + (1 | g)"), family = Gamma("log")),
  smooths = list(formula("y ~ s(x0) + s(x1)"), family = poisson()),
  # An intrinsic CAR along a line is a walk. ar() is not: for counts it carries over one step's
  # noise alone, whatever its coefficient.
  walk = list(formula("y ~ z + s(season, bs = 'cc') + car(line, gr = month, type = 'icar')"),
              family = poisson(), data2 = list(line = neighbours(table$month)),
              knots = list(season = c(0, 12)))
)
fit <- do.call(brm, c(model, list(
  data = table, backend = "cmdstanr", chains = 4, cores = min(4, parallel::detectCores()),
  iter = 2 * draws, seed = as.integer(arguments[3]), refresh = 0, silent = 2
)))

drawn <- posterior::as_draws_array(fit, variable = "^(b_|sd|shape|r_)", regex = TRUE)
found <- as.data.frame(posterior::summarise_draws(drawn, "mean", "sd", "rhat", "ess_bulk", "ess_tail"))
least <- min(found$ess_bulk, found$ess_tail, na.rm = TRUE)
# The slopes mean the same on both sides. So does the intercept beside smooths.
names <- sub("^b_", "", sub("^b_zi_", "zero~", sub("^b_mu(.)_", "\\1~", found$variable)))
shared <- grepl(if (job == "smooths") "^Intercept$" else "(^|~)(x[0-9]?|z)$", names)
rows <- split(found[shared, c("mean", "sd", "ess_bulk", "ess_tail")], names[shared])
jsonlite::write_json(list(posterior = lapply(rows, as.list), ess = least, inner_seconds = NULL),
                     arguments[5], auto_unbox = TRUE, digits = NA, null = "null")
