# Row 1 in rstanarm: Rscript airline.R DATA SEED DRAWS RESULT
# The prior is flat on the log rate, half an event short of Jeffreys': 0.03 posterior sds at most.
suppressPackageStartupMessages(library(rstanarm))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
draws <- as.integer(arguments[3])
set.seed(as.integer(arguments[2]))

entries <- c()
least <- Inf
for (part in c("a", "b", "c", "d")) {
  by_miles <- part %in% c("b", "d")
  unit <- if (by_miles) 8e11 else 1
  table$y <- if (part %in% c("a", "b")) table$accidents else table$deaths
  table$size <- if (by_miles) table$miles / unit else 1
  # Chains this short run in turn, which saves starting workers.
  fit <- stan_glm(y ~ 1, offset = log(size), family = poisson(), data = table,
                  prior_intercept = NULL, chains = 4, cores = 1, iter = 2 * draws, refresh = 0)
  rate <- exp(as.array(fit)[, , 1])
  ess <- c(posterior::ess_bulk(rate), posterior::ess_tail(rate))
  least <- min(least, ess)
  entry <- function(name, x) sprintf(
    '"%s %s": {"mean": %.15g, "sd": %.15g, "ess_bulk": %f, "ess_tail": %f, "r_hat": %f}',
    name, part, mean(x), sd(x), ess[1], ess[2], posterior::rhat(rate))
  entries <- c(entries, entry("rate", rate / unit), entry("forecast", rpois(length(rate), rate)))
}
writeLines(sprintf('{"posterior": {%s}, "ess": %f, "inner_seconds": null}',
                   paste(entries, collapse = ", "), least), arguments[4])
