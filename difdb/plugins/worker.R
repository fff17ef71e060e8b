# The program of a worker process for R: load the file that the runner sends, and answer its calls.
# The user's file has the global environment to itself, and cannot mask what is used here.
local(envir = new.env(parent = baseenv()), {
  defined <- list()
  functions <- list()
  reported <- 0L

  # Reduce a value to the types that the runner reads: named lists, vectors and arrays.
  plain <- function(value) {
    if (is.null(value)) return(NULL)
    if (is.list(value)) {
      parts <- lapply(seq_along(value), function(index) plain(value[[index]]))
      if (!is.null(names(value))) names(parts) <- enc2utf8(names(value))
      return(parts)
    }
    if (is.factor(value)) return(enc2utf8(as.character(value)))
    if (!typeof(value) %in% c("logical", "integer", "double", "character")) {
      return(paste("a", class(value)[1]))
    }
    shape <- unname(dim(value))
    attributes(value) <- NULL
    if (is.character(value)) value <- enc2utf8(value)
    if (length(shape) > 1) dim(value) <- shape
    value
  }

  describe_parameters <- function(fun) {
    lapply(as.list(formals(fun)), function(default) {
      if (identical(default, quote(expr = ))) return(list(required = TRUE))
      # A default that rests on other arguments is left to R.
      list(default = tryCatch(eval(default, environment(fun)), error = function(error) NULL))
    })
  }

  define <- function(kind, name, fun, version, ...) {
    if (!is.character(name) || length(name) != 1 || !is.function(fun)) {
      stop("difdb_", kind, " takes a name in quotes, a version and a function", call. = FALSE)
    }
    key <- paste(kind, name)
    functions[[key]] <<- fun
    defined[[key]] <<- list(
      kind = kind, name = name, version = as.character(version),
      parameters = describe_parameters(fun), ...
    )
    invisible(fun)
  }

  attach(name = "difdb", list(
    difdb_method = function(name, fun, version, estimates = list(), has_p_value = TRUE,
                            ordered = FALSE, many_groups = FALSE, needs_groups = TRUE,
                            per_group = FALSE, sources = NULL, time_limit = NULL) {
      define(
        "method", name, fun, version, estimates = as.list(estimates), has_p_value = has_p_value,
        ordered = ordered, many_groups = many_groups, needs_groups = needs_groups,
        per_group = per_group, sources = sources, time_limit = time_limit
      )
    },
    difdb_generator = function(name, fun, version, time_limit = NULL) {
      define("generator", name, fun, version, time_limit = time_limit)
    }
  ))

  load_file <- function(request) {
    lines <- strsplit(request$text, "\n", fixed = TRUE)[[1]]
    code <- parse(text = lines, srcfile = srcfilecopy(request$path, lines), encoding = "UTF-8")
    for (statement in code) eval(statement, globalenv())
    defined
  }

  # Save the user's objects with a function `replay` that repeats this very call.
  save_call <- function(request, fun, arguments) {
    saved <- list2env(as.list(globalenv(), all.names = TRUE))
    saved[[request$name]] <- fun
    saved$replay <- local(function() {
      for (package in rev(packages)) library(package, character.only = TRUE)
      assign(".Random.seed", seed, globalenv())
      eval(call, arguments, globalenv())
    }, list2env(parent = globalenv(), list(
      packages = .packages(), seed = request$seed, arguments = arguments,
      call = call_by_names(request, arguments)
    )))
    save(list = ls(saved, all.names = TRUE), envir = saved, file = request$save)
  }

  # With names in place of values, so that a message does not print a whole data set.
  call_by_names <- function(request, arguments) {
    symbols <- lapply(names(arguments), as.name)
    names(symbols) <- c(rep("", length(request$data)), names(request$named))
    as.call(c(as.name(request$name), symbols))
  }

  call_function <- function(request) {
    fun <- functions[[paste(request$kind, request$name)]]
    arguments <- c(request$data, request$named)
    if (!is.null(request$save)) save_call(request, fun, arguments)
    scope <- new.env(parent = globalenv())
    scope[[request$name]] <- fun
    assign(".Random.seed", request$seed, globalenv())
    value <- eval(call_by_names(request, arguments), arguments, scope)
    if (request$kind == "generator" && is.list(value)) value <- with_r_conventions(value)
    value
  }

  # What names and ordered factors say would be lost in plain values.
  with_r_conventions <- function(value) {
    if (is.null(value[["item_names"]])) value$item_names <- colnames(value[["responses"]])
    kinds <- as.list(value[["covariate_kinds"]])
    for (name in names(value[["covariates"]])) {
      if (is.ordered(value$covariates[[name]])) {
        value$covariates[[name]] <- as.integer(value$covariates[[name]])
        kinds[[name]] <- "ordinal"
      }
    }
    if (length(kinds)) value$covariate_kinds <- kinds
    if (!is.null(names(value[["truth"]]))) value$truth <- as.list(value$truth)
    value
  }

  new_versions <- function() {
    packages <- loadedNamespaces()
    if (length(packages) == reported) return(NULL)
    reported <<- length(packages)
    versions <- vapply(packages, function(name) getNamespaceVersion(name)[[1]], "")
    own <- as.character(getRversion())
    versions <- versions[versions != own]  # the others are part of R
    names(versions) <- sprintf("R:%s", names(versions))
    c(list(R = own), as.list(versions[order(names(versions))]))
  }

  describe_error <- function(error) {
    call <- conditionCall(error)
    place <- if (is.null(call)) "" else paste0(" in ", deparse(call, nlines = 1)[1])
    paste0("Error", place, ": ", trimws(conditionMessage(error)))
  }

  answer <- function(request) {
    warned <- character()
    calls <- NULL
    on_warning <- function(warning) {
      if (getOption("warn") >= 2) return()
      warned <<- c(warned, trimws(conditionMessage(warning)))
      tryInvokeRestart("muffleWarning")
    }
    reply <- tryCatch(
      withCallingHandlers(
        list(value = if (is.null(request$text)) call_function(request) else load_file(request)),
        warning = on_warning,
        error = function(error) calls <<- sys.calls()
      ),
      error = function(error) {
        lines <- vapply(calls, function(call) deparse(call, nlines = 1)[1], "")
        first <- match(TRUE, startsWith(lines, "eval(call_by_names"), 0) + 2
        lines <- lines[seq_along(lines) >= first & seq_along(lines) < length(lines)]
        lines <- lines[!startsWith(lines, ".handleSimpleError")]
        list(error = describe_error(error), trace = paste(lines, collapse = "\n"))
      }
    )
    c(reply, list(warnings = warned, versions = new_versions()))
  }

  address <- strsplit(Sys.getenv("DIFDB_WORKER"), " ")[[1]]
  Sys.unsetenv("DIFDB_WORKER")
  usual <- options(socketOptions = "no-delay")
  runner <- socketConnection(
    "127.0.0.1", as.integer(address[1]),
    blocking = TRUE, open = "a+b", timeout = 30 * 24 * 3600
  )
  options(usual)
  writeBin(charToRaw(address[2]), runner)
  while (length(size <- readBin(runner, "integer", endian = "little"))) {
    reply <- answer(unserialize(readBin(runner, "raw", size)))
    bytes <- serialize(plain(reply), NULL, xdr = FALSE, version = 2)
    flush(stdout())
    writeBin(c(writeBin(length(bytes), raw(), endian = "little"), bytes), runner)
  }
})
