# Point estimates by glm, lme4 or glmmTMB: Rscript points.R JOB PEER DATA WARMING RESULT
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[2]
if (peer != "glm") suppressPackageStartupMessages(library(peer, character.only = TRUE))
table <- read.csv(arguments[3])
if (arguments[4] == "1") quit()  # nothing is compiled, so only the files need warming

model <- switch(arguments[1],
  long_logistic = list(y ~ x0 + x1 + x2 + x3 + x4, binomial),
  many_intercepts = list(cbind(y, n - y) ~ (1 | g), binomial),
  lecturers = list(y ~ service + (1 | s) + (1 | d) + (1 | dept), gaussian),
  schools = list(score ~ gcsecnt + gender + (1 | lea) + (1 | school), gaussian),
  ticks = list(TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION), poisson),
  crossed = list(y ~ x + (1 | a) + (1 | b), binomial)
)
formula <- model[[1]]
family <- model[[2]]()
normal <- family$family == "gaussian"
found <- summary(switch(peer,
  glm = glm(formula, family, table),
  lme4 = if (normal) lmer(formula, table) else glmer(formula, table, family),
  glmmTMB = glmmTMB(formula, table, family)
))

conditional <- function(part) if (peer == "glmmTMB") part$cond else part
estimates <- conditional(found$coefficients)
coefficients <- setNames(estimates[, 1], rownames(estimates))
renamed <- c("(Intercept)" = "Intercept", genderM = "gender[M]",
             "factor(YEAR)96" = "YEAR[96]", "factor(YEAR)97" = "YEAR[97]")
known <- names(coefficients) %in% names(renamed)
names(coefficients)[known] <- renamed[names(coefficients)[known]]
spreads <- lapply(conditional(found$varcor), function(variance) sqrt(variance[1, 1]))
names(spreads) <- sprintf("sd(Intercept|%s)", names(spreads))
if (normal) spreads$sigma <- found$sigma
points <- c(lapply(coefficients, function(x) list(coefficient = x)),
            lapply(spreads, function(x) list(spread = x)))
jsonlite::write_json(list(posterior = points, ess = NULL, inner_seconds = NULL),
                     arguments[5], auto_unbox = TRUE, digits = NA, null = "null")
